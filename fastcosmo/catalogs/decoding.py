"""Bytes to text."""

from collections.abc import Iterable


def decoded(data: bytes) -> str:
    """Latin-1 takes any bytes, so no character is ever replaced."""
    from bs4.dammit import UnicodeDammit

    if not data:
        return ""
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return found.unicode_markup or ""


def decoded_cells(cells: Iterable[bytes]) -> list[str]:
    """A column of bytes, as FITS holds text, decoded as a whole."""
    return decoded(b"".join(cell.replace(b"\n", b" ") + b"\n" for cell in cells)).split("\n")[:-1]
