"""Finds columns of dates and keeps only their years: a day and a postcode are enough to name most people."""

import pandas as pd

from bench.core.tables import TextTable, is_missing, words

_YEAR = r"(?:1[89]|2[0-2])\d\d"
_DAY = r"[0-3]?\d"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_NAMED = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:[ T]\d\d?:\d\d.*)?"
_BEFORE_YEAR = rf"{_DAY}[-/.] ?{_DAY}[-/.] ?|{_DAY}[-/. ]*{_NAMED}[-/, ]*|{_NAMED} {_DAY},? "
_AFTER_YEAR = rf"[-/.](?:{_MONTH}|{_NAMED})[-/.]{_DAY}|(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_DATE = rf"(?i)^(?:({_YEAR})(?:{_AFTER_YEAR})|(?:{_BEFORE_YEAR})({_YEAR})){_TIME}$"
_DATE_WORDS = frozenset({"date", "dob", "dod", "born", "birthdate", "birthday"})
_SHORT_DATE = rf"(?i)(?:{_BEFORE_YEAR})\d\d{_TIME}"


def years_of(table: TextTable, name: str) -> "pd.Series[str] | None":
    """None unless most of the column's values are dates. Its other cells become empty, since they may be mistyped ones.

    Only the year is read, so the order of day and month does not matter.
    """
    cells = table.frame[name]
    values = pd.Series(cells[~is_missing(cells)].unique(), dtype=object)
    if values.str.fullmatch(_SHORT_DATE).mean() > 0.5:
        raise table.error(f"{name} holds dates with two-digit years, whose century is unknown; write four digits")
    if _DATE_WORDS.intersection(words(name)) and values.str.fullmatch(r"\d{5}(?:\.\d+)?").mean() > 0.5:
        raise table.error(f"{name} holds dates as counts of days, whose start is unknown; format them as dates")
    found = values.str.extract(_DATE)
    years = found[0].where(found[0].notna(), found[1]).set_axis(pd.Index(values))
    return cells.map(years).fillna("").astype(str) if years.notna().mean() > 0.5 else None
