"""Bytes as UTF-8, whatever they were saved in."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import charset_normalizer

from fourierswarm._limits import check_memory

# What the readers of packed files and of arrays raise on damaged ones.
DAMAGE = (
    EOFError,
    NotImplementedError,
    OSError,
    SyntaxError,
    lzma.LZMAError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)

_PACKERS: dict[bytes, Callable[[BinaryIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh9": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_MARKS = {  # UTF-32's little-endian mark starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_PROBE_BYTES = 2**16
_BYTES_PER_BYTE = 4  # the text, its cells, and the table made of them


def unpack(data: bytes) -> bytes:
    """Undo gzip, bzip2 or xz, stopping as soon as the result is too large to use."""
    for magic, opener in _PACKERS.items():
        if data.startswith(magic):
            file, unpacked = opener(io.BytesIO(data)), bytearray()
            while chunk := file.read(2**24):
                unpacked += chunk
                check_size(len(unpacked))
            return bytes(unpacked)
    return data


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def is_packed(path: Path) -> bool:
    return start_of(path).startswith(tuple(_PACKERS))


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's bytes as a stream, unpacked as they are read."""
    openers = [opener for magic, opener in _PACKERS.items() if start_of(path).startswith(magic)]
    with path.open("rb") as file:
        yield openers[0](file) if openers else file


def check_size(n_bytes: int) -> None:
    """Refuse a file whose table could not fit in memory."""
    check_memory(_BYTES_PER_BYTE * n_bytes, "reading it", "give a sample of its rows")


def to_utf8(data: bytes, encoding: str | None, notes: list[str], skipped: int = 0) -> bytes:
    """Valid UTF-8, with no byte-order mark and with ``\\n`` at the ends of lines.

    `skipped` lines of the file come before `data`.
    """
    encoding = encoding or guess(data, notes)
    if not (encoding == "utf-8" and data.isascii()):
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        except LookupError:
            raise ValueError(f"there is no encoding called {encoding!r}") from None
        except UnicodeDecodeError as error:
            line = data[: error.start].decode(encoding, "replace").count("\n") + 1 + skipped
            raise ValueError(f"line {line} is not valid {encoding}: set --encoding") from None
    if b"\0" in data:
        raise ValueError(
            "this is not text: give CSV, TSV, Parquet, Excel, JSON Lines, .npy or .npz"
        )
    for ending in (b"\r\r\n", b"\r\n", b"\r"):
        data = data.replace(ending, b"\n") if b"\r" in data else data
    return data.removesuffix(b"\x1a")  # DOS's end of file


def guess(data: bytes, notes: list[str]) -> str:
    """The encoding of these bytes."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    probe = data[:_PROBE_BYTES]
    even, odd = probe[::2].count(0), probe[1::2].count(0)
    if max(even, odd) > len(probe) / 4 and min(even, odd) < max(even, odd) / 10:
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    elif data.isascii() or b"\0" in probe:
        return "utf-8"
    else:
        text = data.decode("utf-8", "replace")
        invalid = text.count("\ufffd") - data.count("\ufffd".encode())
        if 2 * invalid <= len(text) - len(text.encode("ascii", "ignore")):
            return "utf-8"  # if a few bytes are bad, decoding names their line
        encoding = _legacy(data)
    notes.append(f"it is not UTF-8, and was read as {encoding}; --encoding sets another")
    return encoding


def _legacy(data: bytes) -> str:
    """Lone accents among ASCII are nearly always Western, which detectors often get wrong."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
    if sum(runs) > 2 * len(runs) and (best := charset_normalizer.from_bytes(data).best()):
        return best.encoding
    return "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", data) else "cp1252"
