"""Drawing an `Animation` as a page or a picture. Nothing here knows about maps, players or bodies."""
