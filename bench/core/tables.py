"""Reads CSV, gzip, Parquet and xlsx files as text, so that no code loses a leading zero.

Its messages never quote a cell, since rows may be confidential.
"""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from bench.core.errors import UsageError, unknown

MAX_BYTES = 2 * 2**30
"""Of a table, unpacked."""
MAX_WORKBOOK_BYTES = 500 * 2**20
MAX_COLUMNS = 20_000
MISSING = ("", "?", "NA", "N/A", "NAN", "NULL", "NONE", "#N/A", "\\N", "-", ".")
_HEAD_BYTES = 2**20
_HEAD_ROWS = 50
_SEPARATORS = ",;\t|"
_NUMBER = r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?"
_LIKE_NUMBER = re.compile(rf"[-+]?[$€£]? ?({_NUMBER}|[1-9][0-9]{{0,2}}([,.'\s][0-9]{{3}})+([.,][0-9]+)?)\s?[%$€£]?")
"""With separators of thousands or a unit, which `numbers` refuses by name."""
_TRUTHS = {"TRUE": "1", "YES": "1", "FALSE": "0", "NO": "0"}


@dataclass(frozen=True)
class TextTable:
    """Trimmed text cells, without empty rows. The index counts rows below the header, from 1.

    `numeric` names the columns that the file stores as numbers, which cannot keep leading zeros.
    `header_words` are usual in its header, and `unit` is what a message calls the place of a row.
    """

    path: Path
    frame: pd.DataFrame
    numeric: frozenset[str] = frozenset()
    separator: str = ","
    header_words: Set[str] = frozenset()
    unit: str = "row {} below the header"

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self.path}: {cause}")

    def error_at(self, marked: Any, cause: str) -> UsageError:
        """About the first of the rows that are marked."""
        return UsageError(f"{self.path}, {self.unit.format(self.frame.index[np.argmax(marked)])}: {cause}")

    def column(self, name: str, option: str) -> str:
        """The column of that name, whatever its case."""
        if name in self.frame.columns:
            return name
        found = [column for column in self.frame.columns if plain_name(column) == plain_name(name)]
        if len(found) != 1:
            raise self.error(f"{option} names {name!r}, which is not one of its columns. {self.listing}")
        return str(found[0])

    def columns(self, names: str, option: str) -> tuple[str, ...]:
        """The columns in a list separated by commas, where a final `*` stands for any ending."""
        found: list[str] = []
        for name in filter(None, map(str.strip, names.split(","))):
            start = plain_name(name)
            matches = [c for c in self.frame.columns if name.endswith("*") and plain_name(c).startswith(start)]
            found += matches or [self.column(name, option)]
        return tuple(dict.fromkeys(found))

    def is_numeric(self, name: str) -> bool:
        """Whether most of a column's first filled cells are numbers or truth values."""
        cells = self.frame[name]
        if not (head := [cell for cell in pa.array(cells)[:_HEAD_ROWS].to_pylist() if cell.upper() not in MISSING]):
            head = cells[~is_missing(cells)].iloc[:_HEAD_ROWS].tolist()
        numbers = {cell for cell in set(head) if _LIKE_NUMBER.fullmatch(cell) or cell.upper() in _TRUTHS}
        return sum(map(numbers.__contains__, head)) * 2 > len(head)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where a cell is missing. It takes decimal commas, and true or yes for 1."""
        cells = self.frame[name]
        try:
            values = pc.cast(pa.array(cells), pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            cells = cells.mask(is_missing(cells)).str.upper().replace(_TRUTHS).str.replace("−", "-")
            if (wrong := ~cells.fillna("0").str.fullmatch(_NUMBER)).any():
                raise self.error_at(wrong, f"its {name} is not a plain number, such as 1234.5") from None
            commas = cells.str.contains(",", na=False)
            grouped = cells[commas].str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}")
            if commas.any() and (grouped.all() or cells.str.contains(".", regex=False, na=False).any()):
                raise self.error_at(
                    commas, f"the comma in its {name} may mark decimals or thousands; write numbers as 1234.5"
                ) from None
            values = cells.str.replace(",", ".").astype(float).to_numpy()
        if (wrong := np.isinf(values)).any():
            raise self.error_at(wrong, f"its {name} is infinite")
        return np.asarray(values)

    @property
    def listing(self) -> str:
        """The header for a message, unless it may be a row of data."""
        names = list(self.frame.columns)
        if not _is_header(names, self.header_words):
            return f"Its {len(names)} columns are not listed, since its first row may be data; it needs a header row."
        return f"Its columns: {', '.join(names[:60])}{', …' if len(names) > 60 else ''}."


def words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _is_header(cells: Sequence[str], header_words: Set[str]) -> bool:
    """Some cell ends in a word that is usual in a header, and none holds a value such as a number or a code."""
    usual = any(header_words & {*words(cell.rstrip("0123456789"))[-1:]} for cell in cells)
    return usual and not any(re.search(r"\d{3}|^[A-Z]?\d", cell.strip()) for cell in cells)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


def is_missing(cells: "pd.Series[str]") -> "pd.Series[bool]":
    return cells.str.upper().isin(MISSING)


def read_table(path: Path, header_words: Set[str], sheet: str = "", *, plain: bool = False) -> TextTable:
    """The format is known from the file's first bytes, not from its name.

    A `plain` table is a list that may lack a header, so its first row may repeat a cell, and no row counts as totals.
    """
    table = replace(_read(path, header_words, sheet, plain), header_words=header_words)
    last = next(filter(None, table.frame.iloc[-1]))
    if not plain and re.fullmatch(r"(grand )?totals?:?|sum:?", last.lower()):
        raise table.error("its last row holds totals, which would count as data; remove it")
    return table


def _read(path: Path, header_words: Set[str], sheet: str, plain: bool) -> TextTable:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            return _parquet(path)
        if magic == b"PK\x03\x04":
            return _workbook(path, header_words, sheet, plain)
        if magic == b"\xd0\xcf\x11\xe0":
            raise UsageError(f"{path}: it is an old or encrypted Excel file; save it as xlsx or CSV")
        return _delimited(path, header_words, plain, compressed=magic.startswith(b"\x1f\x8b"))
    except UnicodeDecodeError:
        raise UsageError(f"{path}: it is not UTF-8 text; save it as CSV UTF-8") from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        # The libraries' own messages quote rows.
        cause = "it is not UTF-8 text; save it as CSV UTF-8" if "UTF8" in str(error) else "it is damaged or cut short"
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or cause}") from None


def _delimited(path: Path, header_words: Set[str], plain: bool, compressed: bool) -> TextTable:
    opener: Any = gzip.open if compressed else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        head = file.read(_HEAD_BYTES)
    if "\0" in head:
        raise UsageError(f"{path}: it holds NUL bytes, so it is not plain UTF-8 text; save it as CSV UTF-8")
    parsed = {s: list(islice(csv.reader(io.StringIO(head, newline=""), delimiter=s), _HEAD_ROWS)) for s in _SEPARATORS}
    separator = max(parsed, key=lambda s: _usual_width(parsed[s]))
    start = _header_row(path, parsed[separator], header_words)
    header = parsed[separator][start]
    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f'{separator} \t"'):
            ragged.append(f"row {row.number} has {row.actual_columns} fields, and the header has {len(header)}")
        return "skip"

    names = [str(position) for position in range(len(header))]
    with opener(path, "rb") as file:
        reader = pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=2**22, column_names=names, skip_rows=start + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
        cells = _gather(path, reader)
    if ragged:
        raise UsageError(f"{path}: {ragged[0]}; mend or remove it")
    # A quote left open in the last column takes in all later rows, and the parser does not mind.
    if cells and (rows := len(cells[-1])) and separator in cells[-1][rows - 1].as_py().partition("\n")[2]:
        raise UsageError(f"{path}: row {rows} below the header runs on to the end of the file; is a quote left open?")
    return TextTable(path, _tidy(path, header, cells, plain), separator=separator)


def _parquet(path: Path) -> TextTable:
    with pyarrow.parquet.ParquetFile(path) as file:
        fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
        if nested := [field.name for field in fields if pa.types.is_nested(field.type)]:
            raise UsageError(f"{path}: the column {nested[0]!r} holds lists; give each value a row or a column")
        names = [field.name for field in fields]
        cells = _gather(path, file.iter_batches(columns=names, use_threads=False))
    numeric = {f.name.strip() for f in fields if pa.types.is_integer(f.type) or pa.types.is_floating(f.type)}
    return TextTable(path, _tidy(path, names, cells), frozenset(numeric))


def _workbook(path: Path, header_words: Set[str], sheet: str, plain: bool) -> TextTable:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise UsageError(f"a workbook may unpack to {MAX_WORKBOOK_BYTES // 2**20} MiB; save it as CSV")
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for page in book.worksheets:
                # Some programs write a wrong size, which would cut the sheet short.
                page.reset_dimensions()
            filled = [page.title for page in book.worksheets if any(any(row) for row in page.values)]
            if sheet and sheet not in filled:
                raise unknown("sheet", sheet, filled)
            if not sheet and len(filled) != 1:
                raise UsageError(f"it has {len(filled)} sheets with data ({', '.join(filled)}); set the option sheet")
            rows = list(book[sheet or filled[0]].values)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    # openpyxl passes what it finds straight to its classes, so damage can raise anything.
    except Exception:
        raise UsageError(
            f"{path}: it is a zip archive but no readable xlsx workbook; unpack or save it again"
        ) from None
    width = max(map(len, rows))
    if width * len(rows) > MAX_WORKBOOK_BYTES // 8:
        raise UsageError(f"{path}: the sheet spans {len(rows):,} rows × {width:,} columns, too many; save it as CSV")
    rows = [(*row, *[None] * (width - len(row))) for row in rows]
    texts = [["" if cell is None else str(cell) for cell in row] for row in rows]
    start = _header_row(path, texts[:_HEAD_ROWS], header_words)
    header = texts[start]
    numeric = {header[i].strip() for row in rows[start + 1 :] for i, c in enumerate(row) if type(c) in (int, float)}
    cells = [pa.chunked_array([column[start + 1 :]], pa.large_string()) for column in zip(*texts, strict=True)]
    return TextTable(path, _tidy(path, header, cells, plain), frozenset(numeric))


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many rows have the most common count of fields above one, and that count."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header_row(path: Path, rows: Sequence[Sequence[str]], header_words: Set[str]) -> int:
    """The first full row; titles and notes above it fill fewer cells."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise UsageError(f"{path}: it is empty")
    width = max(_usual_width(rows)[1], 1)
    # pandas and R leave the name of the index column blank.
    scores = [
        0 if len(row) != width else count + (count > 1 and not row[0].strip() and bool(row[1].strip()))
        for row, count in zip(rows, filled, strict=True)
    ]
    if width > MAX_COLUMNS:
        raise UsageError(f"{path}: a table may have {MAX_COLUMNS:,} columns at most")
    # A header with an unnamed column fills fewer cells than a row below it may.
    fullest = scores.index(max(scores))
    nearly = (n for n in range(fullest) if scores[n] >= max(scores[fullest] - 1, 2))
    return next((n for n in nearly if _is_header(rows[n], header_words)), fullest)


def _gather(path: Path, batches: Iterable[pa.RecordBatch]) -> list[pa.ChunkedArray]:
    kept, size = [], 0
    for batch in batches:
        kept.append(
            pa.record_batch([pc.cast(column, pa.large_string()) for column in batch.columns], batch.schema.names)
        )
        if (size := size + kept[-1].nbytes) > MAX_BYTES:
            raise UsageError(f"{path}: a table may unpack to {MAX_BYTES // 2**30} GiB; leave out columns or rows")
    return pa.Table.from_batches(kept).columns if kept else []


def _tidy(path: Path, header: Sequence[str], cells: list[Any], plain: bool = False) -> pd.DataFrame:
    names = [unicodedata.normalize("NFC", name.strip()) for name in header]
    if plain:
        # Trailing blanks tell repeats apart, and names have none of their own.
        names = [name and name + " " * names[:position].count(name) for position, name in enumerate(names)]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        places = [str(position) for position, name in enumerate(names, 1) if name == repeated[0]]
        raise UsageError(
            f"{path}: the columns {' and '.join(places)} have the same name; it needs a header row of distinct names"
        )
    columns = {}
    for position, name in enumerate(names[: len(cells)]):
        column = _trimmed(cells[position]).to_pandas()
        cells[position] = None
        if name or (column != "").any():
            columns[name or f"(column {position + 1})"] = column
    frame = pd.DataFrame(columns, copy=False)
    frame.index += 1
    unwanted = _rows_of(frame, [["", "-"]] * len(columns)) | _rows_of(frame, [[name.strip()] for name in columns])
    if unwanted.all():
        raise UsageError(f"{path}: it has no rows below its header")
    return frame[~unwanted] if unwanted.any() else frame


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """With one spelling of each accent. A look at the bytes shows quickly that most columns need nothing."""
    column = pc.fill_null(column, "") if column.null_count else column
    texts = [np.frombuffer(text, np.int8) for chunk in column.chunks if (text := chunk.buffers()[2])]
    lowest = min((text.min() for text in texts), default=127)
    if lowest < 0:  # As signed bytes, all that is not ASCII.
        composed = ([unicodedata.normalize("NFC", cell) for cell in chunk.to_pylist()] for chunk in column.chunks)
        column = pa.chunked_array(composed, pa.large_string())
    return pc.utf8_trim_whitespace(column) if lowest <= ord(" ") else column


def _rows_of(frame: pd.DataFrame, cells: Sequence[list[str]]) -> NDArray[np.bool_]:
    """Marks the rows that hold one of these cells in each column."""
    marked = np.ones(len(frame), bool)
    for (_, column), allowed in zip(frame.items(), cells, strict=True):
        if not (marked := marked & np.any([column == cell for cell in allowed], axis=0)).any():
            break
    return marked
