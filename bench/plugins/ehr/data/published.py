"""An anonymised table as its readers understand it: each cell stands for a set of possible values."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bench.core.errors import ContractError
from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.cohort import Floats, Indices, Matrix
from bench.plugins.ehr.data.microdata import ANYTHING, Microdata, Values

_NUMBER = r"[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?"
RANGE = re.compile(rf"({_NUMBER})?\.\.({_NUMBER})?(?:\||$)")
"""An end that is left out is open."""
_PEOPLE_AT_ONCE = 64


class Column(NamedTuple):
    """`covers[label, value]` says whether a cell with that label may stand for that value."""

    values: Values
    covers: NDArray[np.bool_]
    label_of_row: Indices

    @property
    def spread(self) -> Floats:
        """Each label as an even distribution over its values."""
        return self.covers / self.covers.sum(axis=1, keepdims=True)

    def positions(self, cells: "pd.Series[str]") -> Indices:
        return pd.Index(self.values.names).get_indexer(pd.Index(cells))

    def gaps(self) -> Floats:
        """Between values: the difference as a share of the range for numbers, else 0 or 1."""
        different = 1 - np.eye(len(self.values), dtype=np.float32)
        if (numbers := self.values.numbers) is None:
            return different
        gaps = np.abs(numbers[:, None] - numbers) / (np.nanmax(numbers) - np.nanmin(numbers) or 1)
        return np.where(np.isnan(gaps), different, gaps).astype(np.float32)


class Published:
    """What an analyst or an attacker holds: the rows, without their origin, and every column's possible values."""

    def __init__(self, release: Release, *tables: Microdata) -> None:
        first = tables[0]
        self.frame = release.frame.reset_index(drop=True)
        self.bucket = release.bucket
        self.quasi, self.sensitive, self.target = first.quasi, first.sensitive, first.target
        self.columns = {
            name: _column(name, self.frame[name], pd.concat([table.frame[name] for table in tables]), first)
            for name in dict.fromkeys(filter(None, (*first.quasi, first.sensitive, first.target)))
        }

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def class_of_row(self) -> Indices:
        """Rows with equal quasi-identifiers share a class."""
        return self.frame.groupby(list(self.quasi), sort=False).ngroup().to_numpy()

    def closest_classes(self, people: pd.DataFrame) -> Iterator[Matrix]:
        """For blocks of people, a 1 for each class that is nearest to them; a cell that covers a value is at 0."""
        examples = np.unique(self.class_of_row, return_index=True)[1]
        tables = []
        for name in self.quasi:
            column = self.columns[name]
            gaps = column.gaps()
            to_label = np.array([gaps[covered].min(axis=0) for covered in column.covers]).T
            tables.append((to_label, column.positions(people[name]), column.label_of_row[examples]))
        for start in range(0, len(people), _PEOPLE_AT_ONCE):
            block = slice(start, start + _PEOPLE_AT_ONCE)
            distances = np.zeros((len(people[block]), len(examples)), np.float32)
            for to_label, values, labels in tables:
                distances += to_label[values[block]].take(labels, axis=1)
            yield sparse.csr_array(distances <= distances.min(axis=1, keepdims=True) + 1e-6, dtype=float)


def _column(name: str, cells: "pd.Series[str]", originals: "pd.Series[str]", table: Microdata) -> Column:
    values = Values(originals, table.hierarchies.get(name, {}))
    label_of_row, labels = pd.factorize(cells)
    named: dict[str, list[int]] = {}
    for position, value in enumerate(values.names):
        for label in (value, *values.hierarchy.get(value, ()), ANYTHING):
            named.setdefault(label, []).append(position)
    covers = np.zeros((len(labels), len(values)), bool)
    for row, label in zip(covers, labels, strict=True):
        row[named[label] if label in named else _described(label, values)] = True
        if not row.any():
            raise ContractError(f"a cell of {name} is no value, name in the hierarchy, low..high, a|b or {ANYTHING}")
    return Column(values, covers, label_of_row)


def _described(label: str, values: Values) -> NDArray[np.bool_]:
    listed = np.array([f"|{value}|" in f"|{label}|" for value in values.names])
    if values.numbers is not None and (ends := RANGE.match(label)):
        listed |= (float(ends[1] or "-inf") <= values.numbers) & (values.numbers <= float(ends[2] or "inf"))
    elif values.numbers is not None and re.fullmatch(_NUMBER, label):
        listed[np.nanargmin(np.abs(values.numbers - float(label)))] = True
    return listed
