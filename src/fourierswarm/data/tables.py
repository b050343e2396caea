"""Reads tables from files."""

import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from fourierswarm.data.frames import as_frame
from fourierswarm.storage import PathLike


def read_table(path: PathLike) -> pd.DataFrame:
    """Read a table: CSV or TSV in UTF-8 with a header (gzipped or not), Parquet, or ``.npy``."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file")
    suffixes = [suffix.lower() for suffix in path.suffixes]
    try:
        if ".parquet" in suffixes or path.is_dir():
            return pd.read_parquet(path)
        if ".npy" in suffixes:
            return as_frame(np.load(path, allow_pickle=False), "the array").rename(columns=str)
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            separator = "\t" if ".tsv" in suffixes else ","
            frame = pd.read_csv(path, sep=separator, index_col=False, low_memory=False)
    except (EOFError, OSError, ValueError, Warning, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as a table: {error}") from error
    if frame.shape[1] == 1 and any(mark in frame.columns[0] for mark in ";\t|"):
        raise ValueError(f"{path} has one column, {frame.columns[0]!r}: separate them with commas")
    return frame
