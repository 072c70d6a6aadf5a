"""From tables of ratings to arrays."""
