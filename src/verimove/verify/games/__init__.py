"""Recordings of whole games: reading, replaying, comparing, writing and timing them."""
