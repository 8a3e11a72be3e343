"""For each defense: what it changed against `none`, at what cost, and whether it counts as defended."""

from collections.abc import Mapping
from typing import Any

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Bullets, Heading, Paragraph, Table
from bench.core.report.series import Cells, Change, Series
from bench.core.report.tables import decimals, describe, estimate, mark, panels
from bench.plugins.graph.boards.worst_case import worst_case

_ROUNDING = 1e-9
_Compared = dict[str, tuple[Series | None, Change | None]]


def defenses(cells: Cells, board: Board) -> list[Block]:
    """`metrics` are the explanation metrics to report, and `where` narrows the attacks and explainers."""
    accuracies = cells.select(["accuracy"], board.where)
    blocks: list[Block] = []
    attacks: list[dict[str, str]] = []
    for place in panels(cells, accuracies, ["dataset", "model"]):
        own = [series for series in accuracies if place.items() <= series.place.items()]
        names = [found["defense"] for found in cells.places(own, ["defense"])]
        if "none" not in names or len(names) == 1:
            continue
        blocks.append(Heading(describe(place), 3))
        if all(series.mean is None for series in own):
            blocks.append(Paragraph(f"No model was trained: {own[0].problem}."))
            continue
        worst = worst_case(cells, place, names, board.where)
        attacks += worst.attacks
        clean = _compare(cells, {name: cells.get("accuracy", place | {"defense": name}) for name in names})
        robust = _compare(cells, {name: worst.accuracy.get(name) for name in names})
        verdicts = {name: verdict(name, clean, robust, cells.run["settings"]) for name in names if name != "none"}
        rows = [
            [
                name,
                verdicts.get(name, "baseline"),
                _cell(*clean[name]),
                _cell(*robust[name]),
                _edges_kept(cells, place | {"defense": name}),
                _effort(cells, place | {"defense": name}, worst.attacks),
            ]
            for name in names
        ]
        header = ["defense", "defended?", "accuracy ↑", "worst-case accuracy ↑", "edges_kept", "budget spent"]
        blocks += [*_explanation_changes(cells, board, place, names), Table(header, rows, 2)]
    return [*blocks, Paragraph(_rule(cells, attacks))] if blocks else []


def verdict(name: str, clean: _Compared, robust: _Compared, settings: Mapping[str, Any]) -> str:
    cost, gain = _difference(clean, name), _difference(robust, name)
    if cost is None or gain is None:
        return "unknown: cells are missing"
    if -cost > settings["alpha"] + _ROUNDING:
        return f"no: costs {-cost:.3f} in accuracy"
    if gain < settings["beta"] - _ROUNDING:
        return f"no: {gain:+z.3f} under attack"
    change = robust[name][1]
    if not (change and change.significant):
        return f"not shown: {gain:+.3f} under attack is not significant"
    return f"yes: {gain:+.3f} under attack"


def _compare(cells: Cells, found: dict[str, Series | None]) -> _Compared:
    changes = cells.changes([(series, found["none"]) for series in found.values()])
    return dict(zip(found, zip(found.values(), changes, strict=True), strict=True))


def _difference(compared: _Compared, name: str) -> float | None:
    own, baseline = compared[name][0], compared["none"][0]
    return own.mean - baseline.mean if own and baseline and own.mean is not None and baseline.mean is not None else None


def _cell(series: Series | None, change: Change | None) -> str:
    return estimate(series) + mark(change)


def _edges_kept(cells: Cells, place: dict[str, str]) -> str:
    series = cells.get("edges_kept", place)
    return f"{series.mean:.3f}" if series and series.mean is not None else estimate(series)


def _effort(cells: Cells, place: dict[str, str], attacks: list[dict[str, str]]) -> str:
    """Guided attacks find little to change in a nearly empty explanation, which is not robustness."""
    pairs = [[cells.get(metric, place | attack) for metric in ("edits", "edits_allowed")] for attack in attacks]
    shares = [
        made.mean / allowed.mean
        for made, allowed in pairs
        if made and allowed and allowed.mean and made.mean is not None
    ]
    if not shares:
        return estimate(None)
    share = sum(shares) / len(shares)
    return f"{share:.0%}" + (" (attacks made few changes)" if share < 0.5 else "")


def _explanation_changes(cells: Cells, board: Board, place: dict[str, str], names: list[str]) -> list[Block]:
    explained = cells.select(board.metrics, board.where | {axis: [value] for axis, value in place.items()})
    items = []
    for explainer in panels(cells, explained, ["explainer"]):
        compared = {
            metric: _compare(cells, {name: cells.get(metric, place | explainer | {"defense": name}) for name in names})
            for metric in ["accuracy", *board.metrics]
        }
        items += [
            (f"{name}, with {explainer['explainer']}:", _sentence(cells, name, compared))
            for name in names
            if name != "none"
        ]
    return [Bullets(items)] if items else []


def _sentence(cells: Cells, name: str, compared: dict[str, _Compared]) -> str:
    groups: dict[str, list[str]] = {"Better": [], "Worse": [], "Not tested": []}
    for metric, found in compared.items():
        (series, change), baseline = found[name], found["none"][0]
        if series and baseline and change and change.significant:
            digits = max(decimals([series, baseline]), decimals([series]))
            better = change.mean * cells.sign(metric, "defense") > 0
            groups["Better" if better else "Worse"].append(
                f"{metric} {baseline.mean:.{digits}f} → {series.mean:.{digits}f}"
            )
        elif series and not change:
            groups["Not tested"].append(metric)
    return (
        " ".join(f"{label}: {', '.join(parts)}." for label, parts in groups.items() if parts)
        or "No significant change."
    )


def _rule(cells: Cells, attacks: list[dict[str, str]]) -> str:
    settings = cells.run["settings"]
    names, budgets = (", ".join(dict.fromkeys(one[axis] for one in attacks)) for axis in ("attack", "budget"))
    return (
        f"A model counts as defended if its clean accuracy falls by at most α = {settings['alpha']:g} and its "
        f"worst-case accuracy rises significantly, by at least β = {settings['beta']:g}. Worst-case accuracy is the "
        "share of targets that are classified correctly and that no attack fools. "
        + (f"It rests on these attacks alone: {names}, at the budgets {budgets}. " if attacks else "")
        + "Budget spent is the changes made over those allowed, averaged over the attacks."
    )
