from bench.core.domain import Axis, Domain, Setting


def trained(cell):
    data = cell.task("toylab.stages:load", "dataset")
    return cell.task("toylab.stages:train", "model", "defense", "seed", "points", data=data)


def score_model(cell):
    return cell.task("toylab.stages:score", "metric", subject=trained(cell))


def score_attack(cell):
    source = cell.at(model=cell["source"]) if cell["source"] else cell
    steps = source.task("toylab.stages:attack", "attack", "budget", margins=trained(source))
    attacked = cell.task("toylab.stages:apply", "source", steps=steps, margins=trained(cell))
    return cell.task("toylab.stages:score", "metric", subject=attacked)


def score_ensemble(cell):
    members = [trained(cell.at(model=name)) for name in cell.values("model")]
    return cell.task("toylab.stages:score", "metric", subject=members)


DOMAIN = Domain(
    axes=(
        Axis("dataset", kind="dataset", default="ramp", reader="file"),
        Axis("model", kind="model", default="plain"),
        Axis("source", kind="model", default=""),
        Axis("defense", kind="defense", baseline="none", default="none"),
        Axis("attack", kind="attack"),
        Axis("budget", parse=lambda text: f"{float(text):g}"),
    ),
    subjects={"model": score_model, "attack": score_attack, "ensemble": score_ensemble},
    settings={"points": Setting(200, (1, 10_000))},
    checks="toylab.authoring",
    templates="toylab.authoring",
    describe="toylab.stages:describe",
)
