"""The basic level: rewrites that leave only standard operators and suit any runtime.

A pass is a named set of patterns. Each looks at one node and what comes before it, so one sweep from the inputs to the
outputs, with types inferred on the way, does nearly all of the work. Sweeps repeat until nothing changes.
"""

from ortlet_full.passes.driver import PASS_NAMES, optimize

__all__ = ["PASS_NAMES", "optimize"]
