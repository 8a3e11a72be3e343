import textwrap

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from bench.core.report.drawing import new_figure, plain
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.graph import Ints
from bench.plugins.graph.showing.table import name_of

MOST_EDGES = 40
_TITLE_WIDTH = 75
_LONGEST_NAME = 16
_SCORES = LinearSegmentedColormap.from_list("scores", ["#d9d9d9", "#000000"])


def subgraph_figure(found: Explanation, classes: Ints, title: str) -> Figure:
    """Nodes have the colour of their predicted class, and edges are as dark and wide as their score."""
    shown, (ids, class_names, _) = _subgraph(found), found.graph.names
    # A spring layout parts what is not connected, where distances in hops could not.
    places = nx.kamada_kawai_layout(shown) if nx.is_connected(shown) else nx.spring_layout(shown, seed=0)
    figure = new_figure(8, 6.5)
    figure.set_layout_engine("constrained")
    axes = figure.subplots()
    if edges := sorted(shown.edges(data="score"), key=lambda edge: edge[2]):
        scores = np.array([edge[2] for edge in edges])
        scale = Normalize(scores.min() if np.ptp(scores) else 0, scores.max() or 1)
        segments = [(places[first], places[second]) for first, second, _ in edges]
        lines = LineCollection(segments, array=scores, cmap=_SCORES, norm=scale, linewidths=0.7 + 4 * scale(scores))
        figure.colorbar(axes.add_collection(lines), label="edge score", shrink=0.6)
    colours = colormaps["Set3"]
    for index, label in enumerate(np.unique(classes[list(shown)])):
        points = np.array([places[node] for node in shown if classes[node] == label])
        name = plain(name_of(label, class_names))
        axes.scatter(
            points[:, 0], points[:, 1], s=380, color=colours(index % colours.N), edgecolors="grey", label=name, zorder=2
        )
    x, y = places[found.node]
    axes.scatter(x, y, s=800, facecolors="none", edgecolors="crimson", linewidths=2.5, zorder=3)
    for node in shown:
        axes.annotate(plain(name_of(node, ids)[:_LONGEST_NAME]), places[node], ha="center", va="center", fontsize=7)
    axes.set_title(plain("\n".join(textwrap.fill(line, _TITLE_WIDTH) for line in title.splitlines())), fontsize=11)
    axes.margins(0.08)
    axes.set_axis_off()
    figure.legend(title="predicted class", loc="outside lower center", ncols=5, frameon=False, markerscale=0.6)
    return figure


def _subgraph(found: Explanation) -> nx.Graph:
    """The best edges, and those that lead to them from the target."""
    pairs, scores = found.edge_scores()
    whole = nx.Graph()
    whole.add_node(found.node)
    whole.add_weighted_edges_from(zip(*pairs.T.tolist(), scores.tolist(), strict=True), weight="score")
    best = [tuple(pair) for pair in pairs[np.argsort(-scores, kind="stable")[:MOST_EDGES]].tolist()]
    paths = nx.single_source_shortest_path(whole, found.node)
    links = [link for pair in best for end in pair for link in nx.utils.pairwise(paths.get(end, ()))]
    shown = nx.Graph(whole.edge_subgraph(best + links))
    shown.add_node(found.node)
    return shown
