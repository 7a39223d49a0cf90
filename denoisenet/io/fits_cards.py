"""FITS headers as their own 80-byte cards, so that those we leave alone keep every byte."""

import numpy as np

BLOCK, _CARD = 2880, 80
_PUNCTUATION = frozenset(b":;<=>?@[\\]^_`")


def split(header: bytes) -> list[bytes]:
    cards = [header[start : start + _CARD] for start in range(0, len(header), _CARD)]
    return cards[: [keyword(card) for card in cards].index("END")]


def keyword(card: bytes) -> str:
    return card[:8].decode("latin-1").strip()


def joined(cards: list[bytes]) -> bytes:
    text = b"".join(card.ljust(_CARD) for card in [*cards, b"END"])
    return text + b" " * (-len(text) % BLOCK)


def ones_sum(data: bytes, start: int = 0, position: int = 0) -> int:
    """Adds `data`, which stands at `position`, to a 32-bit ones' complement sum."""
    words = bytes(position % 4) + data + bytes(-(position + len(data)) % 4)
    total = start + int(np.frombuffer(words, ">u4").sum(dtype=np.uint64))
    return total and (total - 1) % 0xFFFFFFFF + 1


def _as_text(value: int) -> str:
    """The 16 letters and digits that add up to `value` (FITS Standard 4.0, appendix J)."""
    columns = []
    for byte in value.to_bytes(4):
        quarter, rest = divmod(byte, 4)
        column = [ord("0") + quarter + rest, *[ord("0") + quarter] * 3]
        for first in (0, 2):
            while _PUNCTUATION & {column[first], column[first + 1]}:
                column[first] += 1
                column[first + 1] -= 1
        columns.append(column)
    text = bytes(code for row in zip(*columns, strict=True) for code in row).decode()
    return text[-1] + text[:-1]


def with_checksums(cards: list[bytes], data_sum: int) -> bytes:
    """The header, with those checksums renewed that it has."""

    def header(checksum: str) -> bytes:
        new = {
            "CHECKSUM": f"CHECKSUM= '{checksum}'   / HDU checksum".encode(),
            "DATASUM": f"DATASUM = '{data_sum:<10}'         / data unit checksum".encode(),
        }
        return joined([new.get(keyword(card), card) for card in cards])

    return header(_as_text(0xFFFFFFFF - ones_sum(header("0" * 16), data_sum)))
