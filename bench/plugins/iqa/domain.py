"""The image-quality domain's axes and settings, and which stage needs which."""

from fractions import Fraction

from bench.core.cell import Cell, Step
from bench.core.domain import Axis, Domain, Setting
from bench.plugins.iqa.contracts import TRAINING, allowance_of

_STAGES = "bench.plugins.iqa.stages"


def _images(cell: Cell) -> Step:
    return cell.task(f"{_STAGES}.prepare:load", "dataset")


def _scale(cell: Cell) -> Step:
    return cell.task(f"{_STAGES}.prepare:scale", "model")


def _sample(cell: Cell) -> Step:
    survey = cell.task(f"{_STAGES}.prepare:survey", "side", images=_images(cell))
    return cell.task(
        f"{_STAGES}.prepare:sample", "seed", "images", data=_images(cell), survey=survey, scale=_scale(cell)
    )


def _direct(cell: Cell) -> Step:
    declared = cell.declared("attack")
    victim = ("model", "defense", "jpeg")
    uses = ("attack", "limit", *victim, *filter(None, [allowance_of(declared.threat)]))
    if TRAINING not in declared.needs:
        return cell.task(f"{_STAGES}.attack:attack", *uses, sample=_sample(cell), scale=_scale(cell))
    seen = _sample(cell.at(dataset=cell["training"], images=cell["training_images"]))
    trained = cell.task(f"{_STAGES}.attack:train", "seed", "training", *uses, sample=seen, scale=_scale(cell))
    return cell.task(f"{_STAGES}.attack:apply", "amplitude", trained=trained, sample=_sample(cell), scale=_scale(cell))


def _replayed(cell: Cell, source: str, *uses: str) -> Step:
    """Images made against the undefended `source`, judged by the cell's model and defense."""
    made = _direct(cell.at(model=source, defense="none") if source else cell.at(defense="none"))
    return cell.task(f"{_STAGES}.attack:replay", "model", "defense", *uses, attacked=made, scale=_scale(cell))


def _attacked(cell: Cell) -> Step:
    return _replayed(cell, cell["source"], "source") if cell["source"] else _direct(cell)


def _first_seed(cell: Cell) -> Cell:
    return cell.at(seed=cell.values("seed")[0])


def _score_attack(cell: Cell) -> Step:
    return cell.task(f"{_STAGES}.attack:score_attack", "metric", "success", runs=[_attacked(cell)])


def _score_unaware(cell: Cell) -> Step:
    return cell.task(f"{_STAGES}.attack:score_attack", "metric", "success", runs=[_replayed(cell, "")])


def _score_pooled(cell: Cell) -> Step:
    runs = [_attacked(cell.at(seed=seed)) for seed in cell.values("seed")]
    return cell.task(f"{_STAGES}.attack:score_attack", "metric", "success", runs=runs)


def _score_first(cell: Cell) -> Step:
    return cell.task(f"{_STAGES}.attack:score_attack", "metric", "success", runs=[_attacked(_first_seed(cell))])


def _score_model(cell: Cell) -> Step:
    audit = cell.task(f"{_STAGES}.audit:audit", "model", "defense", "jpeg", sample=_sample(cell), scale=_scale(cell))
    return cell.task(f"{_STAGES}.audit:score_subject", "metric", subject=audit)


def _score_sample(cell: Cell) -> Step:
    return cell.task(f"{_STAGES}.audit:score_subject", "metric", subject=_sample(_first_seed(cell)))


def _score_scale(cell: Cell) -> Step:
    return cell.task(f"{_STAGES}.audit:score_subject", "metric", subject=_scale(cell))


def _score_opinions(cell: Cell) -> Step:
    rated = cell.task(
        f"{_STAGES}.audit:rate", "model", "defense", "side", "rated_images", data=_images(cell), scale=_scale(cell)
    )
    return cell.task(f"{_STAGES}.audit:score_subject", "metric", subject=rated)


def parse_budget(text: str) -> str:
    try:
        radius = float(Fraction(text)) if "/" in text else float(text)
    except (ValueError, ZeroDivisionError):
        radius = 0.0
    if not 1 - 1e-6 <= radius * 255 < 128:
        raise ValueError("a budget is an L∞ radius from 1/255 to 0.5, such as 0.05 or 8/255")
    return f"{radius:.10g}"


def parse_limit(text: str) -> str:
    if not (text.isdecimal() and 1 <= int(text) <= 10_000_000):
        raise ValueError("a limit is a whole number of queries from 1 to 10,000,000")
    return str(int(text))


DOMAIN = Domain(
    axes=(
        Axis("dataset", kind="dataset", reader="folder"),
        Axis("training", kind="dataset", reader="folder"),
        Axis("source", kind="model", default="", reader="own"),
        Axis("model", kind="model", reader="own"),
        Axis("defense", kind="defense", baseline="none", default="none"),
        Axis("attack", kind="attack"),
        Axis("budget", parse=parse_budget, default="0.05"),
        Axis("limit", parse=parse_limit, default="1000"),
        Axis("queries"),
    ),
    subjects={
        "attack": _score_attack,
        "unaware attack": _score_unaware,
        "pooled attack": _score_pooled,
        "first attack": _score_first,
        "model": _score_model,
        "sample": _score_sample,
        "scale": _score_scale,
        "opinions": _score_opinions,
    },
    settings={
        "images": Setting(10, (1, 100_000)),
        "training_images": Setting(50, (1, 100_000)),
        "rated_images": Setting(500, (3, 1_000_000)),
        "side": Setting(0, (0, 100_000)),
        "jpeg": Setting(80, (0, 100)),
        "success": Setting(0.05, (1e-9, 1e9)),
        "amplitude": Setting(1.0, (0, 127)),
        "pixels": Setting(169, (1, 1_000_000)),
        "patch": Setting(13, (1, 1000)),
        "border": Setting(1, (1, 1000)),
    },
    boards={
        kind: f"bench.plugins.iqa.boards.{kind}:{kind}"
        for kind in ("grid", "defenses", "examples", "published", "race", "transfer")
    },
    checks="bench.plugins.iqa.checks",
    templates="bench.plugins.iqa.templates",
    devices={"cuda": "torch.cuda:get_device_name"},
    describe="bench.plugins.iqa.stages.prepare:describe",
)
