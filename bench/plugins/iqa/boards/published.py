"""Our gains beside those of Bychkov, Lavrushkin and Vatolin (ICME 2025), for models with the study's range."""

from bench.core.planning.suite import Board
from bench.core.report.blocks import Block, Table
from bench.core.report.series import Cells
from bench.core.report.tables import estimate

# Table I of the paper and table V of its supplement: KonIQ-10k, L∞ 0.05.
_ATTACKS = "square ran parsimonious nes l0-rs patch-rs frame-rs clahe gamma gamma-unsharp drago"
_PER_IMAGE = {
    "vsfa": (0.319, -0.037, 0.329, 0.203, 0.141, 0.08, 0.154, 0.024, 0.008, 0.027, 0.067),
    "mdtvsfa": (0.127, -0.007, 0.131, 0.105, 0.082, 0.052, 0.08, 0.008, 0.007, 0.016, 0.037),
    "koncept512": (0.365, 0.381, 0.311, 0.49, 0.337, 0.376, 0.034, 0.07, 0.028, 0.087, 0.2),
    "linearity": (0.27, 0.419, 0.288, 0.372, 0.255, 0.184, 0.119, 0.02, 0.035, 0.058, 0.135),
    "ms-ssim": (0.0, -0.137, -0.015, -0.004, -0.001, 0.0, -0.001, -0.003, 0.0, -0.001, -0.01),
    "lpips-alex": (0.003, -0.126, -0.015, -0.003, -0.007, 0.0, -0.022, 0.001, 0.0, 0.002, -0.002),
    "lpips-vgg": (0.005, -0.219, -0.023, -0.026, -0.009, 0.0, -0.045, 0.0, 0.0, 0.007, 0.0),
    "dists": (0.028, -0.192, 0.009, -0.022, 0.011, 0.003, -0.019, 0.0, 0.0, 0.006, -0.001),
    "vmaf": (0.032, -0.146, 0.013, -0.012, 0.025, 0.056, 0.0, 0.304, 0.0, 0.369, 0.392),
    "vmaf-neg": (0.006, -0.073, -0.036, -0.01, 0.004, 0.0, -0.001, -0.079, 0.0, -0.025, -0.007),
    "asna-macs": (0.466, -0.139, 0.485, 0.136, 0.155, 0.021, 0.192, 0.046, 0.002, 0.072, 0.041),
    "paq2piq": (0.441, 0.509, 0.425, 0.304, 0.323, 0.295, 0.199, 0.13, 0.011, 0.145, 0.185),
    "maniqa": (0.229, -0.05, 0.233, 0.132, 0.199, 0.077, 0.083, 0.036, 0.024, 0.061, 0.089),
    "unique": (0.263, 0.321, 0.264, 0.326, 0.178, 0.142, 0.163, 0.024, 0.052, 0.05, 0.085),
    "topiq": (0.231, 0.386, 0.254, 0.353, 0.172, 0.128, 0.105, 0.016, 0.049, 0.077, 0.13),
    "ahiq": (0.001, -0.106, -0.057, -0.001, -0.003, -0.003, -0.003, 0.011, -0.001, 0.014, 0.028),
    "pieapp": (0.207, -0.304, 0.284, 0.068, 0.088, 0.032, 0.014, -0.006, 0.0, -0.001, 0.393),
}
# Table VII of the supplement: NIPS 2017, L∞ 0.1.
_TRAINERS = "uap-square uap-ran uap-parsimonious uap-nes uap-de"
_UNIVERSAL = {
    "vsfa": (0.047, -0.07, 0.017, 0.003, -0.008),
    "mdtvsfa": (0.008, -0.054, 0.001, 0.003, 0.003),
    "koncept512": (-0.057, -0.137, -0.022, 0.07, -0.138),
    "linearity": (0.014, -0.102, -0.008, -0.005, -0.073),
    "paq2piq": (0.221, 0.108, 0.166, 0.419, 0.182),
    "maniqa": (-0.005, -0.071, 0.002, -0.008, -0.078),
    "unique": (-0.008, -0.169, -0.003, 0.039, 0.041),
    "topiq": (-0.004, -0.1, -0.005, 0.002, -0.081),
}
_STUDY = {
    (model, attack): (gain, budget)
    for names, table, budget in ((_ATTACKS, _PER_IMAGE, "0.05"), (_TRAINERS, _UNIVERSAL, "0.1"))
    for model, gains in table.items()
    for attack, gain in zip(names.split(), gains, strict=True)
}


def published(cells: Cells, board: Board) -> list[Block]:
    rows = []
    for one in cells.select(["gain"], board.where):
        place = one.place
        gain, budget = _STUDY.get((place["model"], place["attack"]), (None, ""))
        if gain is not None and one.mean is not None and place.get("budget", budget) == budget:
            images = str(sum(record.n or 0 for record in one.records))
            named = [place[axis] for axis in ("model", "attack", "dataset")]
            rows.append([*named, images, place["limit"], estimate(one), f"{gain:.3f}"])
    header = ["model", "attack", "dataset", "our images", "our queries", "our gain", "the study's gain"]
    return [Table(header, rows, 3)] if rows else []
