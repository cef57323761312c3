"""What a reduced build has in the place of an optional feature that it was told to leave out."""

from __future__ import annotations

from typing import NoReturn

from ortlet.base.configuration import VERSION
from ortlet.errors import Unsupported


def left_out(feature: str) -> Unsupported:
    unasked = ", and add `--with generate`" if feature in ("chat", "generate") else ""
    return Unsupported(
        f"ortlet {VERSION} is a reduced build, made without {feature!r}. "
        f"For a wheel with it, change what `ortlet build --without` or ORTLET_WITHOUT names{unasked}"
    )


def stand_in(feature: str) -> type:
    """For a class or a function: it can be imported, and fails when it is called."""

    class LeftOut:
        def __new__(cls, *arguments: object, **keywords: object) -> NoReturn:
            raise left_out(feature)

    return LeftOut
