"""Patches, which are curved surfaces, as collision sees them: flat facets with bevels, as in cm_patch.c.

`subdivision` flattens a patch into a grid, `generate` cuts the grid into facets, and `bevels` finishes each.
"""
