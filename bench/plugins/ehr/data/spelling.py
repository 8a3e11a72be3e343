"""Gives each value of a column to anonymise one spelling, since the guarantees compare cells as text."""

import unicodedata

import pandas as pd

from bench.core.tables import TextTable, is_missing

_NUMBER = r"[+-]?\d+(?:\.\d+)?"
_DECIMAL_COMMA = r"[+-]?\d+(?:,\d+)?"
_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:[,. ']\d{3})+(?:[.,]\d+)?"
_NOT_FINITE = r"#[A-Z/0]+[!?]|[+-]?[iI]nf(?:inity)?"


def respelt(table: TextTable, name: str) -> "pd.Series[str]":
    """`Flu` beside `flu` would count as two secrets, and `70,5` would make a column of numbers one of categories."""
    cells = table.frame[name]
    sizes = cells[~is_missing(cells)].value_counts()
    plain = pd.Series([unicodedata.normalize("NFKC", value) for value in sizes.index], sizes.index, object)
    if plain.str.fullmatch(_DECIMAL_COMMA).all() and (plain.str.contains(",") & ~plain.str.fullmatch(_THOUSANDS)).any():
        plain = plain.str.replace(",", ".")
    numbers = plain.str.fullmatch(_NUMBER).astype(bool)
    unclear = ~numbers & plain.str.fullmatch(f"{_THOUSANDS}|{_DECIMAL_COMMA}|{_NOT_FINITE}").astype(bool)
    if unclear.any() and (numbers | unclear).all():
        row = cells.isin(plain.index[unclear]).idxmax()
        raise table.error(
            f"column {name}, row {row} below the header: write a plain number such as 1234.5, "
            "without thousands separators or an error value, or leave the cell empty"
        )
    commonest = plain.index.to_series().groupby(plain.str.casefold()).transform("first")
    return cells.map(plain.where(numbers, commonest)).fillna(cells).astype(str)
