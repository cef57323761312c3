"""What a session's options ask of the runtime."""

from typing import NamedTuple


class Settings(NamedTuple):
    keep_memory: bool = True  # temporary memory stays with the session between calls
    one_block: bool = True  # it is one block that is laid out beforehand, not an allocation for each value
    reuse_memory: bool = True  # values take the place of dead ones
    prepack: bool = True  # weights are packed once and kept, not on every call
    parallel: bool = False  # independent steps run side by side
    memory_limit: int | None = (
        None  # in bytes, for any one value and for a call's temporary memory; None is the default
    )


DEFAULTS = Settings()
