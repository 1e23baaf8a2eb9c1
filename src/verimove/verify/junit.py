"""The former home of `JUnitCase`."""

from verimove.verify.campaign import JUnitCase as Verdict

__all__ = ["Verdict"]
