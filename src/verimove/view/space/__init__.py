"""Views of the event engine: a run of a scene, sampled as it goes, as an animation or a picture."""
