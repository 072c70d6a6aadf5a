"""From rows of events to sessions, periods and arrays."""
