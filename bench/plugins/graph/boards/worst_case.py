"""Accuracy on the targets that every attack fails on."""

from typing import NamedTuple

import numpy as np

from bench.core.report.series import Cells, Series
from bench.core.results import Record
from bench.core.task import Status


class WorstCase(NamedTuple):
    """By defense. All rest on the same attacks: those that ran against every one of them."""

    accuracy: dict[str, Series]
    attacks: list[dict[str, str]]


def worst_case(cells: Cells, place: dict[str, str], defenses: list[str], where: dict[str, list[str]]) -> WorstCase:
    where = where | {axis: [value] for axis, value in place.items()}
    found: dict[str, dict[tuple[tuple[str, str], ...], Series]] = {}
    for series in cells.select(["robust_accuracy"], where | {"defense": defenses}):
        if series.mean is not None and all(record.detail for record in series.records):
            attack = tuple(item for item in series.place.items() if item[0] != "defense" and item[0] not in place)
            found.setdefault(series.place["defense"], {})[attack] = series
    shared = [attack for attack in found.get("none", ()) if all(attack in own for own in found.values())]
    accuracy = {defense: _survivors([own[attack] for attack in shared]) for defense, own in found.items() if shared}
    return WorstCase(accuracy, [dict(attack) for attack in shared])


def _survivors(attacks: list[Series]) -> Series:
    records = []
    for same_seed in zip(*(series.records for series in attacks), strict=True):
        robust = np.all([np.frombuffer(record.detail.encode(), "S1") == b"1" for record in same_seed], axis=0)
        records.append(Record((), same_seed[0].seed, "robust_accuracy", float(robust.mean()), len(robust), Status.OK))
    return Series("robust_accuracy", {}, records)
