"""A model's text, made safe to show."""


def printable(text: str) -> str:
    """The text on one line, with control and invisible characters written as escapes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
