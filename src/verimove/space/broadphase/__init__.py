"""The broad phase: finding the few things that a body may touch soon. No choice here changes a result."""
