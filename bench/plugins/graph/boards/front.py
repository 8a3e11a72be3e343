"""The picture of the pairs: a colour for each explainer, and a shape for each defense."""

from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

from bench.core.report.drawing import new_figure, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHAPES = "os^vDPX*<>ph8dH"


class Spot(NamedTuple):
    """`values` are x and y of the left panel, and then of the right."""

    defense: str
    explainer: str
    unbeaten: bool
    values: list[float]


def front_figure(spots: list[Spot], labels: list[str]) -> "Figure":
    from matplotlib import colormaps
    from matplotlib.lines import Line2D
    from matplotlib.ticker import LogLocator

    palette = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
    colours = dict(zip(dict.fromkeys(spot.explainer for spot in spots), cycle(palette)))
    shapes = dict(zip(dict.fromkeys(spot.defense for spot in spots), cycle(_SHAPES)))
    figure = new_figure(11, 5.2)
    figure.set_layout_engine("constrained")
    for first, axes in zip((0, 2), figure.subplots(1, 2), strict=True):
        for spot in sorted(spots, key=lambda spot: spot.unbeaten):
            look = {"s": 70, "edgecolors": "black"} if spot.unbeaten else {"s": 22, "alpha": 0.35, "linewidths": 0}
            axes.scatter(
                *spot.values[first : first + 2], color=colours[spot.explainer], marker=shapes[spot.defense], **look
            )
        axes.set(xlabel=plain(labels[first]), ylabel=plain(labels[first + 1]), xscale="log" if first else "linear")
        if first:
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], color=colour, linewidth=6, label=plain(name)) for name, colour in colours.items()]
    handles += [
        Line2D([], [], color="black", marker=shape, fillstyle="none", linestyle="", label=plain(name))
        for name, shape in shapes.items()
    ]
    figure.legend(handles=handles, loc="outside right center", frameon=False, fontsize=9)
    figure.suptitle("Means over seeds. Large, outlined marks are the unbeaten pairs.", fontsize=10)
    return figure
