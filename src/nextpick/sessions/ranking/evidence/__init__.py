"""What a model can count about each candidate of a list."""
