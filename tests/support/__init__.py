"""What tests of several packages share: paths, small worlds, toy modules and planted faults."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "data"
