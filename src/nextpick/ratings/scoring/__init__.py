"""Predicting ratings and filling lists."""
