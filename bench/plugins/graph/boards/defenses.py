"""For each defense: what it changed against `none`, at what cost, and whether it counts as defended."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Bullets, Estimate, Heading, Paragraph, Table
from bench.core.report.series import Cells, Change, Series
from bench.core.report.tables import ABSENT, describe, estimate, mark, panels
from bench.plugins.graph.boards.worst_case import Attack, worst_cases

_ROUNDING = 1e-9
_LITTLE = 0.5
_HEADER = ["defense", "defended?", "accuracy ↑", "worst-case accuracy ↑", "edges_kept", "budget spent"]


class Compared(NamedTuple):
    own: Series | None
    baseline: Series | None
    change: Change | None

    @property
    def difference(self) -> float | None:
        own, baseline = (series.mean if series else None for series in (self.own, self.baseline))
        return None if own is None or baseline is None else own - baseline

    def __str__(self) -> str:
        return estimate(self.own) + mark(self.change)


def defenses(cells: Cells, board: Board) -> list[Block]:
    """`metrics` are the explanation metrics to report, and `where` narrows the attacks and explainers."""
    accuracies = cells.select(["accuracy"], board.where)
    blocks: list[Block] = []
    attacks: list[Attack] = []
    for place in panels(cells, accuracies, ["dataset", "model"]):
        own = [series for series in accuracies if place.items() <= series.place.items()]
        names = [found["defense"] for found in cells.places(own, ["defense"])]
        if "none" not in names or len(names) == 1:
            continue
        blocks.append(Heading(describe(place), 3))
        if all(series.mean is None for series in own):
            blocks.append(Paragraph(f"No model was trained: {own[0].problem}."))
            continue
        worst = worst_cases(cells, place, names, board.where)
        attacks += worst["none"].attacks
        clean = _against_none(cells, "accuracy", place, names)
        robust = _compare(
            cells, [(worst[name].own, None if name == "none" else worst[name].baseline) for name in names]
        )
        rows = []
        for name, cost, gain in zip(names, clean, robust, strict=True):
            at = place | {"defense": name}
            spent = _budget_spent(cells, at, worst[name].attacks)
            judged = verdict(cost, gain, cells.run["settings"], spent, worst[name].missing)
            effort = ABSENT if spent is None else f"{spent:.0%}" + " ⚠" * (spent < _LITTLE)
            rows.append(
                [name, "baseline" if name == "none" else judged, str(cost), str(gain), _kept(cells, at), effort]
            )
        blocks += [*_explanation_changes(cells, board, place, names), Table(_HEADER, rows, 2)]
    return [*blocks, Paragraph(_rule(cells, attacks))] if blocks else []


def verdict(
    clean: Compared, robust: Compared, settings: Mapping[str, Any], spent: float | None, missing: Sequence[str]
) -> str:
    cost, gain = clean.difference, robust.difference
    if cost is None or gain is None:
        return "unknown: cells are missing"
    without = f", without {', '.join(missing)}" if missing else ""
    if -cost > settings["alpha"] + _ROUNDING:
        return f"no: costs {-cost:.3f} in accuracy{without}"
    if gain < settings["beta"] - _ROUNDING:
        return f"no: {gain:+z.3f} under attack{without}"
    if not (robust.change and robust.change.significant):
        return f"not shown: {gain:+.3f} under attack is not significant{without}"
    if spent is not None and spent < _LITTLE:
        return f"not shown: {gain:+.3f} under attacks that found little to change{without}"
    return f"{'not shown' if missing else 'yes'}: {gain:+.3f} under attack{without}"


def _compare(cells: Cells, pairs: list[tuple[Series | None, Series | None]]) -> list[Compared]:
    return [Compared(*pair, change) for pair, change in zip(pairs, cells.changes(pairs), strict=True)]


def _against_none(cells: Cells, metric: str, place: dict[str, str], names: list[str]) -> list[Compared]:
    found = {name: cells.get(metric, place | {"defense": name}) for name in names}
    return _compare(cells, [(series, found["none"]) for series in found.values()])


def _kept(cells: Cells, place: dict[str, str]) -> str:
    series = cells.get("edges_kept", place)
    return Estimate.of(f"{series.mean:.3f}", series) if series and series.mean is not None else estimate(series)


def _budget_spent(cells: Cells, place: dict[str, str], attacks: list[Attack]) -> float | None:
    """Guided attacks find little to change in a nearly empty explanation, which is not robustness."""
    shares = []
    for attack in attacks:
        made, allowed = (cells.get(metric, place | attack) for metric in ("edits", "edits_allowed"))
        if made and allowed and allowed.mean and made.mean is not None:
            shares.append(made.mean / allowed.mean)
    return sum(shares) / len(shares) if shares else None


def _explanation_changes(cells: Cells, board: Board, place: dict[str, str], names: list[str]) -> list[Block]:
    explained = cells.select(board.metrics, board.where | {axis: [value] for axis, value in place.items()})
    items = []
    for explainer in panels(cells, explained, ["explainer"]):
        metrics = ["accuracy", *board.metrics]
        columns = [_against_none(cells, metric, place | explainer, names) for metric in metrics]
        items += [
            (f"{name}, with {explainer['explainer']}:", _sentence(cells, dict(zip(metrics, row, strict=True))))
            for name, *row in zip(names, *columns, strict=True)
            if name != "none"
        ]
    return [Bullets(items)] if items else []


def _sentence(cells: Cells, compared: dict[str, Compared]) -> str:
    groups: dict[str, list[str]] = {"Better": [], "Worse": [], "Not tested": []}
    for metric, (own, baseline, change) in compared.items():
        if own and baseline and change and change.significant:
            digits = max(3, 1 - math.floor(math.log10(abs(change.mean))))
            group = "Better" if change.mean * cells.sign(metric, "defense") > 0 else "Worse"
            groups[group].append(f"{metric} {baseline.mean:.{digits}f} → {own.mean:.{digits}f}")
        elif own and not change:
            groups["Not tested"].append(metric)
    sentences = [f"{label}: {', '.join(parts)}." for label, parts in groups.items() if parts]
    return " ".join(sentences) or "No significant change."


def _rule(cells: Cells, attacks: list[Attack]) -> str:
    settings = cells.run["settings"]
    names, budgets = (", ".join(dict.fromkeys(one[axis] for one in attacks)) for axis in ("attack", "budget"))
    return (
        f"A model counts as defended if its clean accuracy falls by at most α = {settings['alpha']:g} and its "
        f"worst-case accuracy rises significantly, by at least β = {settings['beta']:g}. Worst-case accuracy is the "
        "share of targets that stay correctly classified under every attack. "
        + (f"It rests on these attacks alone: {names}, at the budgets {budgets}. " if attacks else "")
        + "Budget spent is the changes made over those allowed, averaged over the attacks; under half (⚠), a gain may "
        "only show that the attacks had nothing to go on."
    )
