"""Writes a table in the format that its file name asks for."""

import gzip
import io
from pathlib import Path

import pandas as pd

from bench.core.errors import UsageError

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx")
_SHEET_ROWS = 1_048_575
_FORMULA = r"(?![+-]?\d+(?:[.,]\d+)?(?:\.\.-?[\d.]*)?$|-$)[=+\-@\t\r]"


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{path}: the name of an output must end in {', '.join(_SUFFIXES)}")


def table_bytes(frame: pd.DataFrame, path: Path, separator: str = ",") -> bytes:
    check_format(path)
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    if suffix == ".xlsx":
        return _workbook(frame, path)
    safe = frame.apply(_as_text).set_axis(_as_text(pd.Series(frame.columns)), axis=1)
    text = safe.to_csv(index=False, sep="\t" if suffix == ".tsv" else separator, lineterminator="\n").encode()
    return gzip.compress(text, 6, mtime=0) if suffix == ".gz" else text


def _as_text(cells: pd.Series) -> pd.Series:
    """A spreadsheet would run a cell that starts like a formula."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    values = pd.Series(cells.unique(), dtype=object)
    return cells.mask(cells.isin(values[values.str.match(_FORMULA)]), "'" + cells)


def _workbook(frame: pd.DataFrame, path: Path) -> bytes:
    if len(frame) > _SHEET_ROWS:
        raise UsageError(f"{path}: a sheet cannot hold {len(frame):,} rows; write CSV or Parquet")
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        frame.replace(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", regex=True).to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type == "f":
                    cell.data_type = "s"
    return content.getvalue()
