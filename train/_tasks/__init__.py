"""What each kind of recipe trains on, and its loss."""
