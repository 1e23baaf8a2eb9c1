"""Views of the Quake side: maps, recordings and reach maps as animations, and paths on a floor plan."""
