"""From named arrays, which an npz file and a PyG object both come to, to the parts of a graph."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from bench.core.errors import UsageError, unknown
from bench.plugins.graph.graph import UNLABELLED, Flags, Ints, Names
from bench.plugins.graph.reading.assemble import MAX_CLASSES, Parts, check_size
from bench.plugins.graph.reading.columns import classes_of
from bench.plugins.graph.reading.options import NONE, Options

_STRUCTURES = ("edge_index", "edges", "adj", "adj_matrix", "adjacency", "a")
_FEATURES = ("x", "features", "node_features", "attr", "attr_matrix", "feat", "node_feat")
_LABELS = ("y", "labels", "label", "node_labels", "node_label")
_WEIGHTS = ("edge_weight", "edge_weights", "weight", "weights")
_SPLIT = (("train",), ("val", "valid"), ("test",))


class Arrays:
    """`get(name)` gives a NumPy array or a sparse matrix. Only what is needed is asked for."""

    def __init__(self, origin: str, names: Collection[str], get: Callable[[str], Any]) -> None:
        self._origin = origin
        self._names = names
        self._get = get
        self._used: set[str] = set()

    def parts(self, options: Options, symmetric: Collection[str] = ()) -> Parts:
        """`symmetric` names the structures that stand for an undirected graph, whatever they store."""
        structure = self._find("", _STRUCTURES)
        if not structure:
            held = ", ".join(sorted(self._names)) or "nothing"
            raise self._error(f"it needs edge_index, edges or an adjacency matrix adj, but holds {held}")
        sources = {
            "features_from": self._find(options.features, _FEATURES),
            "labels_from": self._find(options.label, _LABELS),
        }
        features = self._features(name) if (name := sources["features_from"]) else None
        labels, classes = self._labels(name, options) if (name := sources["labels_from"]) else (None, [])
        edges, weights, size = self._structure(structure)
        stated = int(self._numbers(name).item()) if (name := self._find("", ["num_nodes"])) else None
        found = size, *(None if part is None else part.shape[0] for part in (features, labels)), stated
        if len(sizes := {count for count in found if count is not None}) > 1:
            raise self._error(f"its arrays disagree on the number of nodes: {' and '.join(map(str, sorted(sizes)))}")
        count = sizes.pop() if sizes else int(edges.max(initial=-1)) + 1
        check_size(self._origin, count)
        if edges.size and not 0 <= edges.min() <= edges.max() < count:
            raise self._error(f"{structure} must hold node numbers from 0 to {count - 1}")
        parts = Parts(self._origin, count, edges, structure in symmetric, features=features, labels=labels)
        if weight := self._find(options.weight, _WEIGHTS):
            parts.weights = self._on_edges(weight, edges)
        elif options.weight != NONE and weights is not None and (weights != 1).any():
            parts.weights, weight = weights, structure
        parts.planted = self._on_edges(name, edges) if (name := self._find("", ["edge_mask"])) else None
        parts.masks = self._masks(count)
        if name := self._find("", ["target_mask"]):
            parts.eligible = self._numbers(name) != 0
            if parts.eligible.shape != (count,):
                raise self._error(f"{name} does not fit the graph's {count:,} nodes")
        parts.names = Names(
            self._texts(self._find(options.id, ("node_ids", "node_names")), count),
            classes or self._class_names(labels),
            self._texts(self._find("", ("feature_names", "attr_names")), 0 if features is None else features.shape[1]),
        )
        left_out = sorted(set(self._names) - self._used)
        parts.notes = {"edges_from": structure, "weights_from": weight, **sources, "arrays_left_out": left_out}
        return parts

    def _error(self, cause: object) -> UsageError:
        return UsageError(f"{self._origin}: {cause}")

    def _find(self, given: str, usual: Sequence[str]) -> str:
        if given not in ("", NONE, *self._names):
            raise self._error(unknown("array", given, self._names))
        names = {name.lower(): name for name in self._names}
        found = given or next((names[name] for name in usual if name in names), "")
        self._used.add(found)
        return "" if found == NONE else found

    def _numbers(self, name: str) -> Any:
        if (array := self._get(name)).dtype.kind not in "biuf":
            raise self._error(f"{name} must hold numbers, not {array.dtype}")
        return array

    def _structure(self, name: str) -> tuple[Ints, NDArray[Any] | None, int | None]:
        array = self._numbers(name)
        if array.ndim == 2 and name.lower().startswith("a") and array.shape[0] == array.shape[1]:
            check_size(self._origin, array.shape[0])
            matrix = csr_array(array).tocoo()
            return np.stack(matrix.coords, dtype=np.int64), matrix.data, array.shape[0]
        if name.lower().startswith("a") or issparse(array) or array.ndim != 2 or 2 not in array.shape:
            raise self._error(
                f"{name} has the shape {array.shape}, which is neither a square matrix nor pairs of nodes"
            )
        if array.dtype.kind == "f" and not (np.isfinite(array) & (array == array.round())).all():
            raise self._error(f"{name} must hold whole node numbers")
        pairs_in_rows = array.shape[0] != 2 or (array.shape[1] == 2 and name.lower() == "edges")
        return np.asarray(array.T if pairs_in_rows else array, np.int64), None, None

    def _features(self, name: str) -> csr_array | NDArray[Any]:
        array = self._numbers(name)
        if array.ndim not in (1, 2):
            raise self._error(f"{name} has the shape {array.shape}, not nodes × features")
        check_size(self._origin, array.shape[0], array.shape[-1] if array.ndim == 2 else 1, issparse(array))
        return (
            csr_array(array) if issparse(array) else np.ascontiguousarray(array[:, None] if array.ndim == 1 else array)
        )

    def _labels(self, name: str, options: Options) -> tuple[Ints, list[str]]:
        """Class numbers stay as they are, since a model that the user trained has its outputs in that order."""
        array = self._get(name)
        if array.ndim == 2 and array.shape[1] > 1:
            marks = csr_array(self._numbers(name))
            if marks.sum(axis=1).max(initial=0) > 1 or not np.isin(marks.data, (0, 1)).all():
                raise self._error(f"{name} gives a node several labels, and each may have one class at most")
            return np.where(marks.sum(axis=1) > 0, marks.argmax(axis=1), UNLABELLED).astype(np.int64), []
        array = (array.toarray() if issparse(array) else array).ravel()
        if array.dtype.kind in "biuf":
            numbers = np.nan_to_num(array.astype(np.float64), nan=UNLABELLED)
            found = np.unique(numbers)
            if (found == found.round()).all() and found.max(initial=0) < MAX_CLASSES and found.tolist() != [-1, 1]:
                return np.maximum(numbers, UNLABELLED).astype(np.int64), []
        return classes_of(pd.Series(_strings(array), dtype=str), options.unlabelled, f"{self._origin}: {name}")

    def _class_names(self, labels: Ints | None) -> list[str]:
        names = self._texts(self._find("", ["class_names"]), None)
        return names if labels is not None and len(names) > labels.max(initial=UNLABELLED) else []

    def _texts(self, name: str, count: int | None) -> list[str]:
        """Names are a convenience, so those that do not fit are left out."""
        names = _strings(self._get(name).ravel()) if name else []
        if count in (None, len(names)) and len(set(names)) == len(names):
            return names
        self._used.discard(name)
        return []

    def _on_edges(self, name: str, edges: Ints) -> NDArray[Any]:
        if (array := self._numbers(name)).size != edges.shape[1] or issparse(array):
            raise self._error(f"{name} must hold one number for each of the {edges.shape[1]:,} edges")
        return np.ravel(array)

    def _masks(self, count: int) -> tuple[Flags, ...]:
        """Masks or lists of nodes. Of several splits, the first."""
        forms = ("{}_mask", "{}_masks", "idx_{}", "{}_idx")
        names = [self._find("", [form.format(word) for word in part for form in forms]) for part in _SPLIT]
        if not all(names):
            self._used.difference_update(names)
            return ()
        masks = []
        for name in names:
            array = self._numbers(name)
            if array.ndim == 2:
                array = array[:, 0] if len(array) == count else array[0]
            mask = array != 0 if "mask" in name.lower() else np.isin(np.arange(count), array)
            if mask.shape != (count,) or ("mask" not in name.lower() and mask.sum() != array.size):
                raise self._error(f"{name} does not fit the graph's {count:,} nodes")
            masks.append(mask)
        return tuple(masks)


def _strings(array: NDArray[Any]) -> list[str]:
    return [(item.decode() if isinstance(item, bytes) else str(item)).strip() for item in array.tolist()]
