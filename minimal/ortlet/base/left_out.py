"""What a reduced build has in the place of an optional feature that it was told to leave out."""

from __future__ import annotations

from typing import NoReturn

from ortlet.base.configuration import VERSION
from ortlet.errors import Unsupported


def left_out(feature: str) -> Unsupported:
    wanted = {"chat": "generate", "generate": "generate", "media": "media"}.get(feature)
    unasked = f", and add `--with {wanted}`" if wanted else ""
    return Unsupported(
        f"ortlet {VERSION} is a reduced build, made without {feature!r}. "
        f"For a wheel with it, change what `ortlet build --without` or ORTLET_WITHOUT names{unasked}"
    )


def stand_in(feature: str) -> type:
    """For a class or a function: it can be imported, and fails when it is called or asked for a public attribute."""

    class LeftOut(type):
        def __call__(cls, *arguments: object, **keywords: object) -> NoReturn:
            raise left_out(feature)

        def __getattr__(cls, name: str) -> NoReturn:
            raise AttributeError(name) if name.startswith("_") else left_out(feature)

    return LeftOut("LeftOut", (), {})
