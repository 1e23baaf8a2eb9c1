"""The compiled half of the event engine. docs/space-engine.md explains how the parts fit."""
