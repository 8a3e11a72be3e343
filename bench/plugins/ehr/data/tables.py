"""Tables of health records, whose header is told from a patient's row by its words."""

from pathlib import Path

from bench.core import tables

_HEADER_WORDS = frozenset(
    {"id", "nbr", "code", "dx", "diag", "diagnosis", "icd", "age", "sex", "gender", "name", "mrn"}
)


def read_table(path: Path, sheet: str = "") -> tables.TextTable:
    return tables.read_table(path, _HEADER_WORDS, sheet)
