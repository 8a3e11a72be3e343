"""`bench graph`."""

from pathlib import Path
from typing import Any

import click

from bench.core.values import parse_assignment


@click.group()
@click.help_option("-h", "--help")
def graph() -> None:
    """Explain a node of your own graph or model."""


@graph.command()
@click.argument("dataset")
@click.argument("node")
@click.option("--model", default="gcn", show_default=True, help="A name, or FILE.py:NAME of a trained network.")
@click.option("--defense", default="none", show_default=True)
@click.option("--explainer", default="gnnexplainer", show_default=True)
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
@click.option("--set", "values", multiple=True, metavar="OPTION=VALUE", help="An option of the data set's reader.")
@click.option("--device", default="cpu", metavar="cpu|cuda", help="Where the model computes.")
@click.option("--top", default=10, show_default=True, type=click.IntRange(1), help="Rows to print of each kind.")
@click.option("--out", default=".", type=click.Path(file_okay=False, path_type=Path), help="The folder to write in.")
def explain(
    dataset: str,
    node: str,
    model: str,
    defense: str,
    explainer: str,
    seed: int,
    values: tuple[str, ...],
    device: str,
    top: int,
    out: Path,
) -> None:
    """Write one node's explanation as a picture of its subgraph and as a table.

    DATASET is a name or a path, and NODE an id in it. Parameters go in a method's name, as in
    --explainer 'gnnexplainer(epochs=300)'.
    """
    from bench.plugins.graph import api
    from bench.plugins.graph.graph import Graph
    from bench.plugins.graph.showing.files import write_explanation

    options: dict[str, Any] = dict(parse_assignment(text, "--set") for text in values)
    data = api.load(dataset, seed=seed, **options)
    nodes = Graph.from_pyg(data).numbers([node])
    (found,) = api.explain_nodes(api.train(data, model, defense, seed, device), data, nodes, explainer, seed, device)
    click.echo(write_explanation(found, f"{explainer} on {model}" + f" with {defense}" * (defense != "none"), out, top))
