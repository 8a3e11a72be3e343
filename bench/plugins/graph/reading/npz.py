"""NumPy archives. Nothing in them is unpickled."""

import zipfile
from pathlib import Path
from typing import Any

from numpy.lib import format as npy
from scipy.sparse import coo_array, csc_array, csr_array

from bench.core.errors import UsageError
from bench.plugins.graph.reading.arrays import Arrays
from bench.plugins.graph.reading.assemble import Parts
from bench.plugins.graph.reading.options import Options

MAX_BYTES = 4 * 2**30
"""Unpacked."""
_COMPRESSED = ("data", "indices", "indptr")


def read_npz(path: Path, options: Options) -> Parts:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise UsageError(f"{path}: an npz file may unpack to {MAX_BYTES // 2**30} GiB at most")
            return _parts(path, archive, options)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from error
    # A damaged header reaches Python's own parser, whose errors have no common base.
    except Exception as error:
        raise UsageError(f"{path}: it is damaged, or not an npz file of a graph ({error})") from error


def _parts(path: Path, archive: zipfile.ZipFile, options: Options) -> Parts:
    stored = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    pickled = [name for name in stored if _is_pickled(archive, name)]
    # Shchur et al. store the matrix adj as adj_data, adj_indices and so on. SciPy's own file has no prefix.
    prefixes = {name.removesuffix("shape") for name in stored if name.endswith("shape")}
    matrices = {prefix[:-1] or "adj": prefix for prefix in prefixes if f"{prefix}data" in stored}
    pieces = {
        prefix + part
        for prefix in matrices.values()
        for part in (*_COMPRESSED, "shape", "format", "row", "col", "_is_array")
    }

    def array(name: str) -> Any:
        with archive.open(f"{name}.npy") as file:
            return npy.read_array(file, allow_pickle=False)

    def get(name: str) -> Any:
        if name in pickled:
            raise UsageError(f"{path}: {name} is a pickle, which could run code; save it as plain arrays")
        if name not in matrices:
            return array(name)
        prefix = matrices[name]
        shape, layout = tuple(array(f"{prefix}shape").tolist()), "csr"
        if f"{prefix}format" in stored:
            layout = str(array(f"{prefix}format").astype(str))
        if layout == "coo":
            return coo_array((array(f"{prefix}data"), (array(f"{prefix}row"), array(f"{prefix}col"))), shape)
        if layout not in ("csr", "csc"):
            raise UsageError(f"{path}: {name} is a {layout} matrix; save it as CSR, CSC or COO")
        matrix = (csr_array if layout == "csr" else csc_array)(tuple(array(prefix + p) for p in _COMPRESSED), shape)
        matrix.check_format()
        return matrix

    optional = [name for name in pickled if name.endswith(("_names", "_ids"))]
    names = [name for name in stored if name not in pieces and name not in optional] + list(matrices)
    # Their authors' loaders, and PyG's, read these layouts as undirected.
    symmetric = ["edges", *(name for name, prefix in matrices.items() if prefix)]
    parts = Arrays(str(path), names, get).parts(options, symmetric)
    parts.notes["arrays_left_out"] += optional
    return parts


def _is_pickled(archive: zipfile.ZipFile, name: str) -> bool:
    with archive.open(f"{name}.npy") as file:
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        return bool(header(file)[2].hasobject)
