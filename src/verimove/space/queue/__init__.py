"""The event queue: each body's next event, and the order in which the loop takes them."""
