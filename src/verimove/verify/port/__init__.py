"""Checking someone's port of the movement or the collision. docs/ports.md describes it."""

from verimove.verify.port.asking.opening import functions, program
from verimove.verify.port.checking import check_port, reach
from verimove.verify.port.findings import Finding
from verimove.verify.port.report import PortReport
from verimove.verify.port.rerunning import rerun

__all__ = ["Finding", "PortReport", "check_port", "functions", "program", "reach", "rerun"]
