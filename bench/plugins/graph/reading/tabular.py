"""From a table of edges and one of nodes, which CSV, GraphML and networkx all come to, to numbered nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench.core.tables import TextTable, words
from bench.plugins.graph.graph import Flags, Ints, Names
from bench.plugins.graph.reading import columns
from bench.plugins.graph.reading.assemble import Parts, check_size
from bench.plugins.graph.reading.columns import find, in_order, whole
from bench.plugins.graph.reading.options import NONE, Options

_SOURCES = ("source", "src", "from", "sourceid", "srcid", "fromid", "sourcenode", "fromnode", "fromnodeid", "startid")
_TARGETS = (
    "target",
    "dst",
    "to",
    "destination",
    "targetid",
    "dstid",
    "toid",
    "targetnode",
    "tonode",
    "tonodeid",
    "endid",
)
_IDS = ("id", "nodeid", "node", "vertex", "name", "index")
_WEIGHTS = ("weight", "edgeweight", "weights")


def parts_of(
    edges: TextTable,
    nodes: TextTable | None,
    options: Options,
    two_way: Flags | bool | None = None,
    vectors: Mapping[str, NDArray[Any]] | None = None,
) -> Parts:
    """`two_way` is for a format that states its edges' direction, and `vectors` are further columns of `nodes`."""
    edges, source, target = _ends(edges, nodes, options)
    for end in (source, target):
        if (blank := edges.frame[end] == "").any():
            raise edges.error_at(blank, f"its {end} is empty")
    codes, mentioned = pd.factorize(pd.concat([edges.frame[source], edges.frame[target]]))
    ends, mentioned = codes.reshape(2, -1), pd.Series(mentioned, dtype=str)
    key = _id_column(nodes, mentioned, options) if nodes else ""
    listed = _ids(nodes, key) if nodes else mentioned[:0]
    if not nodes or (_positions(mentioned, listed) < 0).any():
        # A table that went through floating point has 7.0 for 7.
        mentioned, listed = whole(mentioned), listed if whole(listed).duplicated().any() else whole(listed)
    strangers = _positions(mentioned, listed) < 0
    notes: dict[str, Any] = {"edge_ends_from": [source.strip(), target.strip()], "node_ids_from": key or "the edges"}
    if nodes and strangers.any():
        if options.unlisted == "refuse":
            raise edges.error_at(
                strangers[ends].any(axis=0),
                f"the node {mentioned[ends.T[strangers[ends.T]][0]]!r} is not in the column {key!r} of "
                f"{nodes.path.name} ({strangers.sum():,} such nodes in all); name another column with the option id, "
                "or set unlisted to add or drop",
            )
        notes["unlisted_nodes_" + ("added" if options.unlisted == "add" else "dropped")] = int(strangers.sum())
    added = mentioned[strangers].drop_duplicates() if not nodes or options.unlisted == "add" else mentioned[:0]
    ids = pd.concat([listed, added], ignore_index=True)
    check_size(edges.path, len(ids))
    order = in_order(ids)
    ends = _positions(mentioned, ids.iloc[order])[ends]
    kept = slice(None) if ends.min(initial=0) >= 0 else (ends >= 0).all(axis=0)
    weights, notes["weights_from"] = _weights(edges, options, {source, target})
    both, stated = (two_way, "") if two_way is not None else _two_way(edges)
    notes["edge_columns_left_out"] = [
        c for c in edges.frame if c not in (source, target, notes["weights_from"], stated)
    ]
    parts = Parts(str(edges.path), len(ids), ends[:, kept], both if isinstance(both, bool) else both[kept], notes=notes)
    parts.weights, parts.names = None if weights is None else weights[kept], Names(ids.iloc[order].tolist())
    notes |= {"labels_from": "", "features_from": [], "columns_left_out": []}
    if nodes:
        columns.read_into(parts, nodes, key, vectors or {}, order, options)
    elif named := [name for name in (options.label, options.features, options.id) if name not in ("", NONE)]:
        raise edges.error(f"there is no table of nodes to take {named[0]!r} from; give a folder with a nodes.csv too")
    return parts


def _positions(wanted: "pd.Series[str]", among: "pd.Series[str]") -> Ints:
    found = pc.index_in(pa.array(wanted, pa.large_string()), value_set=pa.array(among, pa.large_string()))
    return np.asarray(pc.fill_null(found, -1), np.int64)


def _ends(edges: TextTable, nodes: TextTable | None, options: Options) -> tuple[TextTable, str, str]:
    """Columns of the usual names, or else the first two. A first row that holds nodes is an edge, not a header."""
    source, target = find(edges, options.source, "source", _SOURCES), find(edges, options.target, "target", _TARGETS)
    if source and source == target:
        raise edges.error("source and target name the same column")
    free = [name for name in edges.frame if name not in (source, target, "(column 1)")]
    if len(free) < (not source) + (not target):
        raise edges.error("it needs two columns, source and target, separated by commas, semicolons or tabs")
    if source or target:
        return edges, source or free.pop(0), target or free.pop(0)
    if find(edges, "", "id", ("id", "edgeid", "index")) == free[0] and len(free) > 2:
        free.pop(0)
    first = pd.Series(free[:2]).str.strip()
    others = [edges.frame[name] for name in free[:2]] + ([nodes.frame.iloc[:, 0]] if nodes else [])
    if not (first.str.fullmatch(r"[\d.-]+").all() or any((cells == name).any() for cells in others for name in first)):
        return edges, free[0], free[1]
    if first.tolist() == ["0", "1"] and free[0] != edges.frame.columns[0]:
        return edges, free[0], free[1]
    row = pd.DataFrame([[name.strip() for name in edges.frame]], columns=edges.frame.columns, dtype=str)
    frame = pd.concat([row, edges.frame]).rename(lambda at: at + 1)
    numbers = {name: str(position) for position, name in enumerate(frame, 1)}
    return replace(edges, frame=frame.rename(columns=numbers), unit="row {}"), numbers[free[0]], numbers[free[1]]


def _id_column(nodes: TextTable, mentioned: "pd.Series[str]", options: Options) -> str:
    """The usual name, unless the edges plainly refer to another column of ids."""
    usual = find(nodes, options.id, "id", _IDS)
    likely = [name for name in nodes.frame if {"id", "index"}.intersection(words(name))]
    first = usual or (likely or list(nodes.frame))[0]
    if options.id or not len(mentioned) or (_positions(whole(mentioned), whole(nodes.frame[first])) >= 0).mean() > 0.5:
        return first
    return next((name for name in likely if (_positions(mentioned, nodes.frame[name]) >= 0).all()), first)


def _ids(nodes: TextTable, key: str) -> "pd.Series[str]":
    ids = nodes.frame[key]
    if (blank := ids == "").any():
        raise nodes.error_at(blank, f"its {key} is empty")
    if (again := ids.duplicated()).any():
        raise nodes.error_at(again, f"the {key} {ids[again].iloc[0]!r} is listed twice; each node needs one row")
    return ids


def _weights(edges: TextTable, options: Options, ends: set[str]) -> tuple[NDArray[Any] | None, str]:
    if not (name := find(edges, options.weight, "weight", _WEIGHTS)) or name in ends:
        return None, ""
    weights = edges.numbers(name)
    if (weights < 0).any():
        raise edges.error_at(weights < 0, f"its {name} is negative; set weight=none to ignore the weights")
    return np.where(np.isnan(weights), 1, weights), name


def _two_way(edges: TextTable) -> tuple[Flags | bool, str]:
    """Gephi's column Type gives each edge's direction."""
    if name := find(edges, "", "type", ("type",)):
        kinds = edges.frame[name].str.lower()
        if kinds.isin(["directed", "undirected"]).all():
            return (kinds == "undirected").to_numpy(), name
    return True, ""
