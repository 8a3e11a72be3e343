import csv
import io
from pathlib import Path

from tabulate import tabulate

from bench.core.errors import UsageError
from bench.core.report.blocks import file_name, one_line
from bench.core.report.plots import picture
from bench.core.results import as_text
from bench.core.store import write_atomically
from bench.plugins.graph.explanation import Explanation
from bench.plugins.graph.showing.picture import MOST_EDGES, subgraph_figure
from bench.plugins.graph.showing.table import Row, name_of, rows_of

_COLUMNS = {"edge": ["node", "node", "score"], "feature": ["node", "feature", "score"], "node": ["node", "", "score"]}


def write_explanation(found: Explanation, method: str, folder: Path, top: int) -> str:
    """Writes the picture and the whole table, and returns what to print."""
    assert found.prediction is not None
    ids, class_names, _ = found.graph.names
    node, rows, classes = name_of(found.node, ids), rows_of(found), found.prediction.argmax(dim=1).numpy()
    label, chance = name_of(classes[found.node], class_names), float(found.prediction[found.node].max().exp())
    title = one_line(f"Node {node} is predicted as class {label} with probability {chance:.2f}: {method}")
    count = len(rows.get("edge", ()))
    cut = f"\nThe best {MOST_EDGES} of {count:,} edges, and the paths to them" * (count > MOST_EDGES)
    stem = file_name(f"explanation {node}", ())
    files = {
        folder / f"{stem}.png": picture(subgraph_figure(found, classes, title + cut), stem).png,
        folder / f"{stem}.csv": _csv([row for own in rows.values() for row in own]),
    }
    for path, content in files.items():
        try:
            write_atomically(path, content)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from error
    tables = [
        f"Top {kind}s of {len(own):,}:\n"
        + tabulate(
            [(one_line(row.node), one_line(row.other), f"{row.score:.3f}") for row in own[:top]],
            _COLUMNS[kind],
            disable_numparse=True,
        )
        for kind, own in rows.items()
    ]
    return "\n\n".join([title, *(tables or ["Nothing is scored."]), f"Wrote {' and '.join(map(str, files))}"])


def _csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    lines = [(row.kind, as_text(row.node), as_text(row.other), f"{row.score:.6g}") for row in rows]
    csv.writer(text, lineterminator="\n").writerows([Row._fields, *lines])
    return text.getvalue().encode()
