"""The slow twins: plain second copies of the fast engines, which share no code with them."""
