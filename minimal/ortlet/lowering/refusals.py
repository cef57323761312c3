from __future__ import annotations

from ortlet.errors import Unsupported


def refuse(**options: object) -> None:
    """The first of an operator's inputs and attributes that is in use."""
    for name, value in options.items():
        if value:
            raise Unsupported(f"ortlet does not have {name} for this operator")
