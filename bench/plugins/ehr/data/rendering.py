"""Lays synthetic patients out as the table that the real ones came in."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bench.plugins.ehr.data.cohort import Matrix
from bench.plugins.ehr.data.icd import Code
from bench.plugins.ehr.data.layout import Layout


def render(rows: Matrix, codes: Sequence[str], demographics: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Only the columns that were modelled appear, in their old order. Codes are categories; identifiers are new."""
    parsed = [code for code in map(Code.from_label, codes) if code]
    if layout.matrix:
        names = [code.category if code.category in layout.header else str(code) for code in parsed]
        cells = pd.DataFrame(rows.toarray(), columns=names)
    else:
        if not layout.version and len({code.version for code in parsed}) > 1:
            # A bare category does not show its version.
            layout = replace(layout, version="icd_version")
        cells = _lists(rows, parsed, layout)
    frame = cells.join(demographics) if len(demographics.columns) else cells
    if layout.patient:
        frame[layout.patient] = f"syn-{secrets.token_hex(2)}-" + (frame.index + 1).astype(str)
    known = [name for name in layout.header if name in frame.columns]
    return frame[[*known, *(name for name in frame.columns if name not in known)]].reset_index(drop=True)


def _lists(rows: Matrix, codes: list[Code], layout: Layout) -> pd.DataFrame:
    """Indexed by patient. Codes that overflow a row go on to another, or to more columns if rows have no key."""
    cells = rows.tocoo()
    column = cells.col.repeat(cells.data)
    entries = pd.DataFrame(
        {
            "patient": cells.row.repeat(cells.data),
            "version": np.array([code.version if layout.version else 0 for code in codes])[column],
            "is_procedure": np.array([code.kind == "px" for code in codes])[column],
        }
    )
    place = entries.groupby(["patient", "version", "is_procedure"]).cumcount().to_numpy()
    slots = [list(layout.diagnoses), list(layout.procedures)]
    if not layout.patient:
        for is_procedure, names in enumerate(slots):
            needed = place[entries["is_procedure"] == is_procedure].max(initial=-1) + 1
            names += _more_names(names, needed, "px" if is_procedure else "dx")
    width = np.where(entries["is_procedure"], len(slots[1]), len(slots[0]))
    lines = entries.assign(line=place // width).groupby(["patient", "version", "line"])
    keys = lines.size().index
    table = np.full((len(keys), len(slots[0]) + len(slots[1])), "", object)
    categories = np.array([code.category for code in codes], object)
    table[lines.ngroup(), place % width + entries["is_procedure"] * len(slots[0])] = categories[column]
    frame = pd.DataFrame(table, keys.get_level_values("patient").rename(None), [*slots[0], *slots[1]])
    if layout.version:
        frame[layout.version] = keys.get_level_values("version").astype(str)
    # A patient without a code still gets a row, and a wholly empty one would be skipped by readers.
    bare = pd.DataFrame("", np.flatnonzero(np.diff(rows.indptr) == 0), frame.columns)
    if not layout.patient:
        bare[frame.columns[0]] = "?"
    return pd.concat([frame, bare]).sort_index(kind="stable")


def _more_names(names: list[str], needed: int, fallback: str) -> list[str]:
    stem = names[-1].rstrip("0123456789") if names else fallback
    candidates = (f"{stem}{number}" for number in range(len(names) + 1, len(names) + needed + 2))
    return [name for name in candidates if name not in names][: max(needed - len(names), 0)]
