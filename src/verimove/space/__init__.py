"""The event-driven engine."""
