"""Learning from events as they happen, by counting and with no gradient step."""

LIVE_EVENTS = 250_000  # a model remembers this many of the latest observed events, and a quarter more at most
