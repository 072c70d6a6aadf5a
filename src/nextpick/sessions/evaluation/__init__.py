"""Accuracy on held-out events."""
