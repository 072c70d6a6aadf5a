"""Accuracy on held-out ratings."""
