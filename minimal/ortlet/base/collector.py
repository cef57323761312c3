"""Keeps the garbage collector out of work that makes many objects and no garbage."""

import gc


class CollectorPause:
    """A context in which the collector does not run. Its passes over a growing graph would all be wasted."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        if self._was_enabled:  # otherwise another thread may be about to turn it on again
            gc.disable()

    def __exit__(self, *error: object) -> None:
        if self._was_enabled:
            gc.enable()
