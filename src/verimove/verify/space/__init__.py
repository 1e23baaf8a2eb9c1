"""Setting the event engine against its oracle, and against what physics knows."""
