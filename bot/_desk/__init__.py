"""What every front end shares: a message or a command comes in, and its answer goes out."""
