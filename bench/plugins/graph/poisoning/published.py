"""The Metattack graphs of Jin et al., Graph Structure Learning for Robust Graph Neural Networks (KDD 2020)."""

import numpy as np
from scipy.sparse import load_npz

from bench.core.data import DataFile
from bench.core.errors import NotApplicable
from bench.plugins.graph.datasets.prognn import PROGNN_URL, SPLIT, published_split
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.poisoning.contract import Exposed, poisoning_attack

_CHECKSUMS = {
    "0.05": "bfb6ed914acbae726906ff0aa09b5ae70713849dcc637d8f08eeb27c0ef24c1f",
    "0.1": "fbb6b1485cdfa93ae23501f950b43f4dc96eb09099f5fec3d67b93a92394dbd7",
    "0.15": "f22e02303c239ba236acf3c214e4ff8e2539d68992737e2d909d02a96eabfc88",
    "0.2": "adbe44b4014bc183525d8f55f2173c091fad9cc5c97e01a08a423ee6ceea8caa",
    "0.25": "2e0e4eb2293a48f9a54c612bb1ac36b7ef4e643626acf4c159792b2cb6b534d8",
}
_FILES = {
    rate: DataFile(f"graph/prognn/cora_meta_adj_{rate}.npz", sha256, f"{PROGNN_URL}/meta/cora_meta_adj_{rate}.npz")
    for rate, sha256 in _CHECKSUMS.items()
}


@poisoning_attack(needs=["cora-prognn"], files=[SPLIT, *_FILES.values()])
def metattack_published(exposed: Exposed, rng: np.random.Generator) -> Edit:
    """Replay Pro-GNN's Metattack graphs of Cora, which are the same for every seed."""
    if exposed.train.tolist() != published_split()["train"]:
        raise NotApplicable("its graphs were poisoned for the published split alone; set split=public")
    for file in _FILES.values():
        edit = exposed.changing_to(load_npz(file.fetch()))
        if len(edit.add) + len(edit.remove) == exposed.edge_budget:
            return edit
    raise NotApplicable(f"its graphs exist at the budgets {', '.join(_FILES)} only")
