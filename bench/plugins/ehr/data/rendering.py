"""Lays synthetic patients out as the table that the real ones came in."""

import itertools
import secrets
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bench.plugins.ehr.data.cohort import Matrix
from bench.plugins.ehr.data.icd import Code, version_in_name
from bench.plugins.ehr.data.layout import Layout


def render(rows: Matrix, codes: Sequence[str], demographics: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Only the columns that were modelled appear, in their old order. Codes are categories; identifiers are new."""
    parsed = [code for code in map(Code.from_label, codes) if code]
    if layout.matrix:
        bare = [code.category in layout.header and str(code) not in layout.header for code in parsed]
        names = [code.category if short else str(code) for code, short in zip(parsed, bare, strict=True)]
        cells = pd.DataFrame(rows.toarray(), columns=names)
    else:
        layout = _showing_versions(layout, parsed)
        cells = _lists(rows, parsed, layout)
    frame = cells.join(demographics) if len(demographics.columns) else cells
    if layout.patient:
        frame[layout.patient] = f"syn-{secrets.token_hex(2)}-" + (frame.index + 1).astype(str)
    known = [name for name in layout.header if name in frame.columns]
    return frame[[*known, *(name for name in frame.columns if name not in known)]].reset_index(drop=True)


def _showing_versions(layout: Layout, codes: list[Code]) -> Layout:
    """A bare category does not show its version, so a mixture needs it in the columns' names or in a column."""
    named = not layout.version and all(map(version_in_name, (*layout.diagnoses, *layout.procedures)))
    if len({code.version for code in codes}) < 2 or (named and all(_columns_for(code, layout) for code in codes)):
        return layout
    # A patient then takes a row for each version, so rows need a key.
    return replace(layout, version=layout.version or "icd_version", patient=layout.patient or "patient_id")


def _columns_for(code: Code, layout: Layout) -> tuple[str, ...]:
    """The columns of its kind, without those that are named for the other version."""
    own = layout.procedures if code.kind == "px" else layout.diagnoses
    return tuple(name for name in own if version_in_name(name) in (None, code.version))


def _lists(rows: Matrix, codes: list[Code], layout: Layout) -> pd.DataFrame:
    """Indexed by patient. Codes that overflow a row go on to another, or to more columns if rows have no key."""
    everywhere = {"dx": layout.diagnoses, "px": layout.procedures}
    homes = [_columns_for(code, layout) or everywhere[code.kind] for code in codes]
    slots = list(dict.fromkeys(homes))
    cells = rows.tocoo()
    column = cells.col.repeat(cells.data)
    slot = np.array([slots.index(home) for home in homes])[column]
    versions = np.array([code.version if layout.version else 0 for code in codes])
    entries = pd.DataFrame({"patient": cells.row.repeat(cells.data), "version": versions[column], "slot": slot})
    place = entries.groupby(["patient", "version", "slot"]).cumcount().to_numpy()
    names = [*layout.diagnoses, *layout.procedures]
    if not layout.patient:
        for number, own in enumerate(slots):
            more = _more_names(own[-1], place[slot == number].max(initial=-1) + 1 - len(own), names)
            slots[number], names = (*own, *more), names + more
    widths = np.array(list(map(len, slots)))
    lines = entries.assign(line=place // widths[slot]).groupby(["patient", "version", "line"])
    keys = lines.size().index
    positions = np.array([names.index(name) for own in slots for name in own])
    table = np.full((len(keys), len(names)), "", object)
    categories = np.array([code.category for code in codes], object)
    table[lines.ngroup(), positions[(widths.cumsum() - widths)[slot] + place % widths[slot]]] = categories[column]
    frame = pd.DataFrame(table, keys.get_level_values("patient").rename(None), names)
    if layout.version:
        frame[layout.version] = keys.get_level_values("version").astype(str)
    # A patient without a code still gets a row, and a wholly empty one would be skipped by readers.
    bare = pd.DataFrame("", np.flatnonzero(np.diff(rows.indptr) == 0), frame.columns)
    if not layout.patient:
        bare[frame.columns[0]] = "?"
    return pd.concat([frame, bare]).sort_index(kind="stable")


def _more_names(last: str, count: int, taken: list[str]) -> list[str]:
    """Names that go on from `last`: dx3 after dx2, and icd9_2 after icd9."""
    stem = last.rstrip("0123456789")
    first = 1 + int(last[len(stem) :] or 1)
    if version_in_name(stem) != version_in_name(last):
        stem, first = f"{last}_", 2
    candidates = (f"{stem}{number}" for number in itertools.count(first))
    return list(itertools.islice((name for name in candidates if name not in taken), max(count, 0)))
