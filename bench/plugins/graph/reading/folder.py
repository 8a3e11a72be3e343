"""Finds the tables of edges and nodes in a folder."""

import json
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from bench.core.errors import UsageError
from bench.core.tables import TextTable, read_table, words
from bench.plugins.graph.reading.assemble import Parts, check_size
from bench.plugins.graph.reading.options import NONE, Options
from bench.plugins.graph.reading.tabular import parts_of

MAX_JSON_BYTES = 200 * 2**20
_TABLES = {".csv", ".tsv", ".txt", ".parquet", ".xlsx"}
_EDGE_FILES = ({"edges", "edge", "edgelist", "links"},)
_NODE_FILES = ({"nodes", "node", "nodelist", "vertices"}, {"labels", "target", "targets"})
_HEADER_WORDS = frozenset({"id", "node", "name", "label", "class", "source", "target", "from", "to", "src", "dst"})


def read_edge_list(path: Path, options: Options) -> Parts:
    return parts_of(_edge_table(path), None, options)


def read_folder(folder: Path, edges: str, nodes: str, options: Options) -> Parts:
    files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith((".", "~$")))
    tables = [file for file in files if Path(file.name.lower().removesuffix(".gz")).suffix in _TABLES]
    if not (edge_file := _find(folder, tables, edges, "edges", _EDGE_FILES)):
        raise UsageError(f"{folder}: it holds no edges.csv; name the file of edges with the option edges")
    node_file = _find(folder, [file for file in tables if file != edge_file], nodes, "nodes", _NODE_FILES)
    parts = parts_of(_edge_table(edge_file), read_table(node_file, _HEADER_WORDS) if node_file else None, options)
    lists = [file for file in files if file.suffix.lower() == ".json" and _holds_features(file, edge_file)]
    used = [edge_file, node_file]
    if len(lists) == 1 and not options.features:
        used += lists
        parts.notes["columns_left_out"] += parts.notes["features_from"]
        parts.features, parts.names = _feature_lists(lists[0], parts), parts.names._replace(feature_names=())
        parts.notes["features_from"] = [lists[0].name]
    names = {
        "files_read": [file.name for file in used if file],
        "files_left_out": [f.name for f in files if f not in used],
    }
    return replace(parts, origin=str(folder), notes=names | parts.notes)


def _edge_table(path: Path) -> TextTable:
    return read_table(path, _HEADER_WORDS, plain=True)


def _find(folder: Path, files: list[Path], given: str, option: str, usual: tuple[set[str], ...]) -> Path | None:
    if given:
        if given != NONE and (folder / given).parent != folder:
            raise UsageError(f"{folder}: the option {option} takes the name of a file in this folder, not {given!r}")
        return None if given == NONE else folder / given
    exact = [file for file in files if file.name.lower().partition(".")[0] == option]
    for found in (exact, *([file for file in files if names.intersection(words(file.name))] for names in usual)):
        if len(found) > 1:
            listed = " and ".join(file.name for file in found)
            raise UsageError(f"{folder}: {listed} may both hold the {option}; name one with the option {option}")
        if found:
            return found[0]
    return None


def _holds_features(file: Path, edge_file: Path) -> bool:
    """MUSAE's and SNAP's names: PTBR.json or musae_PTBR_features.json, beside PTBR_edges.csv."""
    return "features" in words(file.name) or edge_file.name.startswith(f"{file.stem}_")


def _feature_lists(path: Path, parts: Parts) -> csr_array:
    """`{"node id": [numbers of the features that it has]}`."""
    if path.stat().st_size > MAX_JSON_BYTES:
        raise UsageError(f"{path}: a JSON file of features may have {MAX_JSON_BYTES // 2**20} MiB at most")
    try:
        listed = json.loads(path.read_bytes())
        rows = [listed[node] for node in parts.names.node_ids]
        starts, columns = np.cumsum([0, *map(len, rows)]), np.array(list(chain.from_iterable(rows)))
    except KeyError as error:
        raise UsageError(f"{path}: it lacks the node {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"{path}: it is not JSON with a list of features for each node ({error})") from error
    if columns.ndim != 1 or columns.dtype.kind != "i" or columns.min() < 0:
        raise UsageError(f"{path}: each node needs a list of the whole numbers of its features, from 0")
    check_size(path, parts.node_count, int(columns.max()) + 1, sparse=True)
    features = csr_array((np.ones(len(columns), np.float32), columns, starts))
    features.sum_duplicates()
    if features.nnz < len(columns) / 2:
        raise UsageError(f"{path}: its lists look like values, not numbers of features; put those in the nodes' table")
    features.data[:] = 1
    return features
