"""Takes the values that few people have out of an anonymised table.

k-anonymity hides which row is whose. A set or the end of a range still spells out real values, and a rare one shows
that its holder is in the table. Each label is replaced as a whole, so groups can only merge and k, ℓ and t still hold.
"""

import math
from dataclasses import replace
from decimal import Decimal

import numpy as np

from bench.core.tables import MISSING
from bench.plugins.ehr.contracts import Release
from bench.plugins.ehr.data.cohort import Floats
from bench.plugins.ehr.data.microdata import ANYTHING, Microdata, Values
from bench.plugins.ehr.data.published import RANGE


def without_rare_values(release: Release, table: Microdata, least: int) -> tuple[Release, dict[str, int]]:
    """The release, and how many cells changed in each column. The secret and the pseudonyms stay as they are."""
    frame, changed = release.frame.copy(), {}
    for name in frame.columns.intersection(table.frame.columns).difference([table.sensitive, *table.identifiers]):
        column = _Column(table.values(name), least)
        safe = frame[name].map({label: column.safe(label) for label in frame[name].unique()})
        if count := int((safe != frame[name]).sum()):
            frame[name], changed[name] = safe, count
    return replace(release, frame=frame), changed


class _Column:
    def __init__(self, values: Values, least: int) -> None:
        sizes = dict(zip(values.names, np.bincount(values.of_row), strict=True))
        self._rare = {name for name, size in sizes.items() if size < least and name.upper() not in MISSING}
        coarser = {name for names in values.hierarchy.values() for name in names}
        self._harmless = (sizes.keys() | coarser | {ANYTHING}) - self._rare
        self._cuts = None
        if values.numbers is not None:
            numbers = np.sort(values.numbers[values.of_row])
            numbers = numbers[np.isfinite(numbers)]
            self._cuts = _round_cuts(numbers, least)
            self._edges = np.array(self._cuts, float)
            self._whole = bool((numbers == numbers.round()).all())
            self._digits = max((len(name) for name in sizes if name.isdigit() and name[0] == "0"), default=0)

    def safe(self, label: str) -> str:
        if label in self._harmless:
            return label
        parts = [part if part in self._harmless else self._widened(part) for part in label.split("|")]
        return ANYTHING if ANYTHING in parts else "|".join(parts)

    def _widened(self, part: str) -> str:
        """Rare numbers move out to the edges of their band, and the outermost bands have no end."""
        ends = RANGE.fullmatch(part)
        if self._cuts is None or not (ends or part in self._rare):
            # A number that nobody has, such as a group's mean, points to nobody.
            return part if self._cuts is not None and RANGE.fullmatch(f"{part}..") else ANYTHING
        low, high = ends.groups("") if ends else (part, part)
        if low in self._rare:
            band = self._band(low)
            low = self._written(self._cuts[band - 1]) if band else ""
        if high in self._rare:
            band = self._band(high)
            high = self._written(self._cuts[band] - self._whole) if band < len(self._cuts) else ""
        return f"{low}..{high}" if low or high else ANYTHING

    def _band(self, number: str) -> int:
        return int(np.searchsorted(self._edges, float(number), side="right"))

    def _written(self, number: Decimal) -> str:
        return f"{number.normalize():f}".zfill(self._digits)


def _round_cuts(numbers: Floats, least: int) -> list[Decimal]:
    """Splits sorted numbers, always at the roundest number that leaves `least` of them on both sides."""
    cuts, waiting = [], [numbers]
    while waiting:
        part = waiting.pop()
        if len(part) >= 2 * least and part[least - 1] < part[-least]:
            cuts.append(_roundest(*(Decimal(str(end)) for end in (part[least - 1], part[-least]))))
            waiting += np.split(part, [int(np.searchsorted(part, float(cuts[-1])))])
    return sorted(cuts)


def _roundest(above: Decimal, at_most: Decimal) -> Decimal:
    step = Decimal(10) ** (max(above.adjusted(), at_most.adjusted()) + 1)
    while (cut := math.floor(at_most / step) * step) <= above:
        step /= 5 if step.normalize().as_tuple().digits == (5,) else 2
    return cut
