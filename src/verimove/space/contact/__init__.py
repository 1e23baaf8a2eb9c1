"""Persistent contact: the forces and the motion of bodies that rest, slide, roll or hang on each other."""
