"""The narrow phase: the exact geometry of one pair. It is given `SimState`, and never the index."""
