"""What a session's options ask of the runtime."""

from typing import NamedTuple

from ortlet.base.limits import PHYSICAL_MEMORY


class Settings(NamedTuple):
    keep_memory: bool = True  # temporary memory stays with the session between calls
    one_block: bool = True  # it is one block that is laid out beforehand, not an allocation for each value
    reuse_memory: bool = True  # values take the place of dead ones
    prepack: bool = True  # weights are packed once and kept, not on every call
    parallel: bool = False  # independent steps run side by side
    memory_limit: int = PHYSICAL_MEMORY  # in bytes, for any one value and for the temporary memory of a call


DEFAULTS = Settings()
