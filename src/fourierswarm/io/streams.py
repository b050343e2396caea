"""A file's bytes, unpacked, and its text, decoded."""

import io
import lzma
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import BinaryIO

import chardet
import pyarrow as pa
from xopen import xopen

from fourierswarm._limits import check_memory
from fourierswarm._notes import notify

BLOCK_CHARACTERS = 2**23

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
# Given more, chardet misreads Western files with few accents.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932"]
_SAMPLE_LINES = 1000
# These say nothing of the encoding, and mislead chardet: it takes a first column BMI for a bitmap.
_ASCII_WORDS = re.compile(rb"(?<![^\s,;|])[\t -~]+(?![^\s,;|])")
_BYTES_PER_BYTE = 4  # the text, its cells, and the table made of them


@contextmanager
def naming(name: str | None) -> Iterator[None]:
    """Give whatever goes wrong in reading a file its `name`, and plain words."""
    try:
        yield
    except Exception as error:
        if name is None:
            raise
        if isinstance(error, FileNotFoundError | PermissionError):
            raise type(error)(f"{name}: {(error.strerror or 'no such file').lower()}") from None
        if isinstance(error, (*DAMAGE, pa.ArrowException)):
            raise ValueError(f"{name}: the file is damaged or cut short ({error})") from error
        if isinstance(error, ValueError):
            raise ValueError(f"{name}: {error}") from error
        raise


@contextmanager
def unpacked(source: Path | bytes) -> Iterator[BinaryIO]:
    """A stream that undoes gzip, bzip2, xz or Zstandard, whatever the file is called."""
    raw = (
        io.BytesIO(source)
        if isinstance(source, bytes)
        else io.BufferedReader(pa.OSFile(str(source)))
    )
    with raw, xopen(raw, "rb", threads=0) as file:
        yield file


def read_bytes(source: Path | bytes) -> bytes:
    """All the unpacked bytes. It stops as soon as their table could not fit in memory."""
    with unpacked(source) as file:
        if isinstance(file, io.BytesIO):  # it was not packed
            return file.getvalue()
        data = io.BytesIO()
        while block := file.read(BLOCK_CHARACTERS):
            data.write(block)
            check_size(data.tell())
    return data.getvalue()


def check_size(n_bytes: int) -> None:
    """Refuse a file whose table could not fit in memory."""
    check_memory(_BYTES_PER_BYTE * n_bytes, "reading it", "give a sample of its rows")


def detect_encoding(source: Path | bytes) -> str:
    """The encoding of the lines that are not plain ASCII, wherever in the file they are."""
    with unpacked(source) as file:
        blocks = filterfalse(_is_ascii, iter(lambda: file.read(2**16) + file.readline(), b""))
        lines = filterfalse(_is_ascii, chain.from_iterable(map(io.BytesIO, blocks)))
        sample = _ASCII_WORDS.sub(b"", b"".join(islice(lines, _SAMPLE_LINES)))
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    encoding = found["encoding"] or "utf-8"
    if not encoding.startswith("utf"):
        text = f"it is not UTF-8, and was read as {encoding}; --encoding sets another"
        notify(text)
    return encoding


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data  # UTF-16 pads ASCII with zeros


def text_blocks(source: Path | bytes, encoding: str, skip_lines: int = 0) -> Iterator[bytes]:
    """Blocks of whole lines, in UTF-8 with no byte-order mark, each line ending in ``\\n``."""
    with unpacked(source) as file:
        try:
            text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
        except LookupError:
            raise ValueError(f"there is no encoding called {encoding!r}") from None
        n_lines = sum(1 for _ in islice(text, skip_lines))
        while block := text.read(BLOCK_CHARACTERS) + text.readline():
            block = block.removeprefix("\ufeff").removesuffix("\x1a")  # DOS's end of file
            for ending in ("\r\r\n", "\r\n", "\r") if "\r" in block else ():
                block = block.replace(ending, "\n")
            if "\0" in block:
                line = n_lines + block.count("\n", 0, block.index("\0")) + 1
                raise ValueError(
                    "this is not text, nor a whole Parquet, Excel or NumPy file: "
                    f"line {line} has a NUL byte"
                )
            try:
                data = block.encode()
            except UnicodeEncodeError as error:
                line = n_lines + block.count("\n", 0, error.start) + 1
                raise ValueError(f"line {line} is not valid {encoding}: set --encoding") from None
            yield data if data.endswith(b"\n") else data + b"\n"
            n_lines += data.count(b"\n")
