"""Co-purchase graphs: reviews of McAuley et al. (2015), as cut by Shchur et al. (2018)."""

from zipfile import BadZipFile

from torch_geometric.data import Data
from torch_geometric.io import read_npz

from bench.core.data import DataFile
from bench.core.declare import declare
from bench.core.errors import UsageError

_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
# They circulate in several compressions and hold no pickle that is read, so their content is checked instead.
_PHOTO, _COMPUTERS = (
    DataFile(f"graph/{name.title()}/raw/amazon_electronics_{name}.npz", "", f"{_URL}/amazon_electronics_{name}.npz")
    for name in ("photo", "computers")
)


@declare(files=[_PHOTO])
def photo() -> Data:
    """7,650 photography products, linked when often bought together (Shchur et al. 2018)."""
    return _read(_PHOTO, (7_650, 238_162, 745, 8))


@declare(files=[_COMPUTERS])
def computers() -> Data:
    """13,752 computer products, linked when often bought together (Shchur et al. 2018)."""
    return _read(_COMPUTERS, (13_752, 491_722, 767, 10))


def _read(file: DataFile, published: tuple[int, int, int, int]) -> Data:
    path = file.fetch()
    try:
        data = read_npz(str(path))
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise UsageError(f"{path} is not the published graph ({error}); replace or remove it") from error
    found = (data.num_nodes, data.num_edges, data.num_features, int(data.y.max()) + 1)
    if found != published:
        raise UsageError(f"{path} has {found} nodes, edges, features and classes, not the published {published}")
    return data
