"""The event-driven twin: `oracle` runs a scene, `bisection` finds each event and `impulse` resolves it."""
