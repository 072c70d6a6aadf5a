"""From a fitted model and a request to a ranked list."""
