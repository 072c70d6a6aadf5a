"""What surrounds a run: parameters, hooks, tracking and releases."""
