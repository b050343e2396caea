"""A large text file as blocks of whole rows, each of which is read as a small file would be."""

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from fourierswarm.data import decode, formats
from fourierswarm.data.delimited import split
from fourierswarm.data.layout import Body, find_body
from fourierswarm.data.tables import Options, typed_body

BLOCK_BYTES = 2**23
_LONGEST_QUOTE = 2**20  # past it, a quotation mark is taken to be a lone one, as in 5" nails


class Block(NamedTuple):
    """Bytes from `start` on, after `n_lines` lines. A worker reads the `data` for itself."""

    start: int
    size: int
    n_lines: int
    data: bytes | None


@dataclass(frozen=True)
class TextFile:
    """The `options` have every guess of the first block filled in; `top` is all above its rows."""

    path: Path
    options: Options
    top: bytes
    names: list[str] | None
    notes: list[str]

    @classmethod
    def of(cls, path: Path, options: Options) -> "TextFile | None":
        """None if the file is not delimited text with plain line endings."""
        first = next(_cut(path)).data or b""
        notes: list[str] = []
        if b"\0" in first or b"\n" not in first or formats.is_json(first):
            return None
        encoding = options.encoding or decode.guess(first, notes)
        sheet, sep = split(decode.to_utf8(first, encoding, notes), options.sep, notes)
        body = find_body(sheet, options.header, False, notes)
        if not len(body.lines):
            return None
        top = b"".join(islice(io.BytesIO(first), body.lines[0] - 1))
        options = replace(options, encoding=encoding, sep=sep, header=body.names is not None)
        return cls(path, options, top, body.names, notes)

    def blocks(self, remote: bool) -> Iterator[Block]:
        return (block._replace(data=None) if remote else block for block in _cut(self.path))

    def read(self, block: Block) -> Iterator[pd.DataFrame]:
        """The block's cells as text, in numbered columns, indexed by their lines in the file."""
        data = block.data
        if data is None:
            with self.path.open("rb") as file:
                file.seek(block.start)
                data = file.read(block.size)
        if not data.strip():
            return
        top = self.top if block.start else b""
        skipped = block.n_lines - top.count(b"\n")
        notes: list[str] = []
        text = decode.to_utf8(top + data, self.options.encoding, [], skipped)
        sheet = split(text, self.options.sep, [], skipped)[0]
        body = find_body(sheet, self.options.header, False, notes)
        cells = {
            place: pd.arrays.ArrowExtensionArray(column)
            for place, column in enumerate(body.columns)
        }
        frame = pd.DataFrame(cells, body.lines)
        frame.attrs["notes"] = [note for note in notes if "title" not in note]  # those come again
        yield frame

    def typed(self, raw: pd.DataFrame, labels: Collection[Any], notes: list[str]) -> pd.DataFrame:
        notes += self.notes
        columns = [pa.array(column.fillna(""), pa.string()) for _, column in raw.items()]
        options = replace(self.options, text=[*self.options.text, *labels])
        return typed_body(
            Body(self.names, columns, raw.index.to_numpy()), options.sep, options, notes
        )


def _cut(path: Path) -> Iterator[Block]:
    """Blocks that end at the end of a line, and outside quotes."""
    start = n_lines = 0
    with decode.opened(path) as file:
        while data := file.read(BLOCK_BYTES):
            lines = [data, file.readline(BLOCK_BYTES)]
            quotes, extra = sum(line.count(b'"') for line in lines), 0
            while quotes % 2 and extra < _LONGEST_QUOTE and (line := file.readline(BLOCK_BYTES)):
                lines.append(line)
                quotes, extra = quotes + line.count(b'"'), extra + len(line)
            data = b"".join(lines)
            yield Block(start, len(data), n_lines, data)
            start, n_lines = start + len(data), n_lines + data.count(b"\n")
