"""Text that is safe to print."""

import sys
import unicodedata

_IN_ASCII = {"→": "->", "≤": "<=", "≥": ">=", "×": "x", "−": "-", "±": "+/-", "≈": "~", "²": "^2"}


def printable(text: object) -> str:
    """One line, with control characters spelled out, so that no text can drive a terminal."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in str(text))


def for_console(text: str) -> str:
    """The text with what standard output cannot encode, as on a Windows pipe, spelled in ASCII."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {
        sign: plain for sign, plain in _IN_ASCII.items() if not sign.encode(encoding, "ignore")
    }
    return (
        text.translate(str.maketrans(lacking)).encode(encoding, "backslashreplace").decode(encoding)
    )
