"""The movement inside a game module, called alone with no game around it."""
