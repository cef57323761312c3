"""All that the commands print goes through here, so that a model's text cannot drive the terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from ortlet.base.text import printable as printable


def say(text: str = "") -> None:
    print(printable(text))


def say_flowing(text: str) -> None:
    """A piece of prose, at once. It keeps its lines and spaces, and the joiners within words and emoji."""
    kept = "\n\t\u00a0\u2009\u200c\u200d\u202f\u3000"
    print("".join(character if character in kept else printable(character) for character in text), end="", flush=True)


def remark(text: str) -> None:
    """Beside the output, which may be going to a file."""
    print(printable(text), file=sys.stderr)


def complain(message: str) -> None:
    print(f"ortlet: {printable(message)}", file=sys.stderr)


def say_table(rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Aligned columns, indented under a title if there is one. Prints nothing if there are no rows."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    if cells and title:
        say(title)
    for row in cells:
        print(("  " if title else "") + "  ".join(map(str.ljust, row, widths)).rstrip())


def format_shape(shape: Iterable[object]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def format_bytes(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB" if count >= 1e3 else f"{count} bytes"


def format_seconds(seconds: float) -> str:
    if seconds < 1e-4:
        return f"{seconds * 1e6:.2f} us"
    return f"{seconds * 1e3:.{1 if seconds >= 0.1 else 3}f} ms"


def format_item(item: object) -> str:
    return f"{item:.6g}" if isinstance(item, float) else shorten(repr(item), 40)


def shorten_path(name: str, limit: int) -> str:
    """Exporters name nodes by their path in the network, whose end tells them apart."""
    return name if len(name) <= limit else f"...{name[3 - limit :]}"


def shorten(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
