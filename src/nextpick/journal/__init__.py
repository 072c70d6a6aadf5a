"""The service's record of events, ratings, item changes and shown lists, in SQLite or PostgreSQL."""
