"""A file's bytes, unpacked, and its text, decoded."""

import io
import lzma
import os
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, filterfalse, islice
from typing import Any, BinaryIO

import chardet
import pyarrow as pa
from xopen import xopen

from fourierswarm._limits import check_memory
from fourierswarm._notes import notify, shortened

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


@dataclass
class File:
    """A `path`, on this machine or in an fsspec `system`; or bytes. One of several has a `name`.

    Its `partition` has the values in its folders' names, and `member` names a table inside it.
    """

    path: str | bytes
    system: Any = None
    name: str | None = None
    partition: dict[str, str | None] = field(default_factory=dict)
    member: str | None = None

    def open(self) -> io.BufferedReader:
        """The bytes as they are stored, in a stream with no name that could mislead a reader."""
        if isinstance(self.path, str) and self.system is None:
            return os.fdopen(os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb")
        raw = io.BytesIO(self.path) if isinstance(self.path, bytes) else self.system.open(self.path)
        return io.BufferedReader(pa.PythonFile(raw, "r"))

    def start(self, unpack: bool = True) -> bytes:
        with unpacked(self) if unpack else self.open() as opened:
            return opened.read(1024)

    @cached_property
    def encoding(self) -> str:
        return _detect_encoding(self)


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
        if isinstance(error, MemoryError):
            raise ValueError(
                f"{name}: it does not fit in memory: give a sample of its rows"
            ) from None
        if isinstance(error, ConnectionError | TimeoutError):
            raise OSError(f"{name}: {error}") from error
        # xopen unpacks with the fastest library that is installed, and each has its own error.
        is_unpacking = type(error).__name__ in ("IsalError", "ZstdError", "error")
        if is_unpacking or isinstance(error, (*DAMAGE, pa.ArrowException)):
            raise ValueError(
                f"{name}: the file is damaged or cut short ({shortened(error, 200)})"
            ) from error
        if isinstance(error, ValueError):
            raise ValueError(f"{name}: {shortened(error, 2000)}") from error
        raise


@contextmanager
def unpacked(source: File) -> Iterator[BinaryIO]:
    """A stream that undoes gzip, bzip2, xz, Zstandard or a zip of one file, whatever its name."""
    with ExitStack() as stack:
        raw: Any = stack.enter_context(source.open())
        if raw.peek(4).startswith(b"PK\3\4") and zipfile.is_zipfile(raw):
            archive = zipfile.ZipFile(raw)
            files = [
                each
                for each in archive.infolist()
                if not re.search(r"(^|/)\.[^/]*$|/$", each.filename)
            ]
            if len(files) == 1 and not files[0].filename.endswith(".npy"):
                if files[0].flag_bits & 1 or files[0].filename.lower().endswith(".zip"):
                    raise ValueError("this zip has a password, or holds another zip: unpack it")
                raw = io.BufferedReader(pa.PythonFile(archive.open(files[0]), "r"))
        raw.seek(0)
        yield stack.enter_context(xopen(raw, "rb", threads=0))


def read_bytes(source: File, most: int | None = None) -> bytes:
    """The unpacked bytes; none, if over `most`. It stops once their table cannot fit in memory."""
    blocks = []
    with unpacked(source) as file:
        while block := file.read(most + 1 if most else 2**26):
            if most and len(block) > most:
                return b""
            blocks.append(block)
            check_size(sum(map(len, blocks)))
    return b"".join(blocks)


def check_size(n_bytes: int) -> None:
    """Refuse text whose table could not fit in memory, beside its cells and a copy of them."""
    check_memory(4 * n_bytes, "reading it", "give a sample of its rows")


def _detect_encoding(source: File) -> str:
    """The encoding of the lines that are not plain ASCII, wherever in the file they are."""
    with unpacked(source) as file:
        blocks = filterfalse(_is_ascii, iter(lambda: file.read(2**16) + file.readline(), b""))
        lines = filterfalse(_is_ascii, chain.from_iterable(map(io.BytesIO, blocks)))
        if not (sample := b"".join(islice(lines, 1000))):
            return "utf-8"
    if b"\0" not in sample:
        # Numbers, ASCII words and lone signs, as in £5 or m³, say nothing of a language.
        sign = rb"(?<![A-Za-z]{2})(?<![\x80-\xff])[\x80\xa3-\xb5\x96\x97](?![a-z]{2}|[\x80-\xff])"
        words = re.findall(rb"[@-~\x80-\xff]+", re.sub(sign, b" ", sample))
        sample = b" ".join(dict.fromkeys(word for word in words if not word.isascii()))
    known = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254"
    known += " cp1256 cp932 cp949 gb18030 big5"
    found = chardet.detect(
        sample, include_encodings=known.split(), compat_names=False, empty_input_encoding="cp1252"
    )
    encoding = found["encoding"] or "utf-8"
    if encoding.startswith("utf"):
        return encoding
    # Western text has too few accents for any confidence. Wrong guesses reached 0.03 in Latin
    # letters, 0.09 in others, and more for a few lone letters.
    if sample.decode(encoding, "replace") == sample.decode("cp1252", "replace"):
        encoding = "cp1252"
    elif (
        found["confidence"] < (0.05 if encoding in ("cp1250", "cp1254") else 0.1) or len(sample) < 8
    ):
        raise ValueError(f"it is not UTF-8, and only perhaps {encoding}: set --encoding")
    notify(f"it is not UTF-8, and was read as {encoding}; --encoding sets another")
    return encoding


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data  # UTF-16 pads ASCII with zeros


def text_blocks(source: File, encoding: str | None, skip_lines: int = 0) -> Iterator[bytes]:
    """Blocks of whole lines, in UTF-8 with no byte-order mark, and with ``\\n`` as the line end."""
    encoding = encoding or source.encoding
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
                    "this is not text, nor a whole Parquet, Feather, Excel, NumPy, SQLite or "
                    f"DuckDB file: line {line} has a NUL byte"
                )
            try:
                data = block.encode()
            except UnicodeEncodeError as error:
                line = n_lines + block.count("\n", 0, error.start) + 1
                raise ValueError(f"line {line} is not valid {encoding}: set --encoding") from None
            yield data
            n_lines += data.count(b"\n")
