"""From turns to a reply: guard, perceive, plan, generate, choose."""
