"""The page's account of tuning: the effort that each method had, and what was chosen."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from bench.core.planning import points
from bench.core.report.blocks import Block, Fold, Heading, Paragraph, Table
from bench.core.report.tables import NO_VALUE, describe


def tuning(run: Mapping[str, Any]) -> list[Block]:
    blocks = [block for axis, facts in run.get("tuning", {}).items() for block in _axis(axis, facts, run)]
    return [Heading("Tuning"), *blocks] if blocks else []


def _axis(axis: str, facts: Mapping[str, Any], run: Mapping[str, Any]) -> list[Block]:
    grids, trials = facts["grids"], facts["trials"]
    methods = run["plugins"].get(run["axes"].get(axis, {}).get("kind"), {})
    rule = (
        f"Each {axis} with a grid had {trials} trial{'s' * (trials != 1)} for each cell and seed, drawn by the seed "
        f"where its grid is larger. The point with the {facts['better'].removesuffix('er')}est {facts['metric']} on "
        f"the {facts['data']}{' at ' * bool(facts['at'])}{describe(facts['at'])} was chosen."
    )
    if untuned := [name for name in methods if name not in grids]:
        rule += f" Not tuned: {', '.join(untuned)}."
    effort = [
        [name, _grid(grid), str(math.prod(map(len, grid.values()))), str(trials)]
        for name, grid in grids.items()
        if name in methods
    ]
    return [
        Paragraph(rule),
        Table([axis, "grid", "points", "trials"], effort, 2),
        Fold(f"The points chosen for each {axis}", [_choices(axis, facts["choices"])]),
    ]


def _grid(grid: Mapping[str, list[Any]]) -> str:
    return "; ".join(f"{name}: {', '.join(map(points.spell, values))}" for name, values in grid.items())


def _choices(axis: str, choices: list[Mapping[str, Any]]) -> Table:
    axes = list(dict.fromkeys(name for choice in choices for name in choice["place"]))
    counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for choice in choices:
        place = (*(choice["place"].get(name, NO_VALUE) for name in axes), choice["method"])
        counts[place][choice["chosen"].removeprefix(choice["method"])[1:-1] if choice["chosen"] else "no choice"] += 1
    rows = [[*place, point, str(seeds)] for place in sorted(counts) for point, seeds in counts[place].most_common()]
    return Table([*axes, axis, "chosen", "seeds"], rows, len(axes) + 2)
