"""The `eval` command."""


def evaluate() -> None:
    """Evaluate a model."""
