"""Checking an engine: against recordings of the real game, and against its slow twin."""

from verimove.verify.compare import Mismatch, Report
from verimove.verify.recordings import MovementRecording, TraceRecording, load, save
from verimove.verify.replay import check

__all__ = ["Mismatch", "MovementRecording", "Report", "TraceRecording", "check", "load", "save"]
