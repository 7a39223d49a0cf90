"""Shows users' text as text."""

import unicodedata


def printable(text: object) -> str:
    """Escapes control characters and undecodable bytes, so that a name can't steer a terminal."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in _REORDERING
        else char
        for char in str(text)
    )


_REORDERING = frozenset(map(chr, (*range(0x202A, 0x202F), *range(0x2066, 0x206A))))
