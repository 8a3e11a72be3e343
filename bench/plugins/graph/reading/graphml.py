"""GraphML, read as a stream. A document type could define entities, so a file with one is refused."""

import gzip
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
import pandas as pd

from bench.core.errors import UsageError
from bench.core.tables import TextTable
from bench.plugins.graph.reading.assemble import Parts
from bench.plugins.graph.reading.options import Options
from bench.plugins.graph.reading.tabular import parts_of

MAX_BYTES = 2**30
"""Unpacked."""
MAX_CELLS = 200_000_000
"""Of nodes or edges × their attributes."""
_CHUNK_BYTES = 2**20


def read_graphml(path: Path, options: Options) -> Parts:
    document = _Document(path)
    try:
        with path.open("rb") as file:
            stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            while chunk := stream.read(_CHUNK_BYTES):
                if max(stream.tell(), path.stat().st_size) > MAX_BYTES:
                    raise UsageError(f"{path}: a GraphML file may have {MAX_BYTES // 2**30} GiB at most, unpacked")
                document.parser.Parse(chunk)
            document.parser.Parse(b"", True)
    except KeyError as error:
        raise document.error(f"an element lacks its attribute {error}") from error
    except (expat.ExpatError, LookupError) as error:
        raise UsageError(f"{path}: it is not valid XML ({error})") from error
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or 'it is damaged or cut short'}") from error
    if not document.nodes:
        raise UsageError(f"{path}: it holds no GraphML nodes")
    nodes, edges = document.table("node", ["id"]), document.table("edge", ["source", "target"])
    parts = parts_of(edges, nodes, options, np.array(document.two_way, bool))
    del parts.notes["edge_ends_from"]
    return parts


class _Document:
    """The handlers run for every element, so they do little more than append."""

    def __init__(self, path: Path) -> None:
        self.nodes: list[str] = []
        self.two_way: list[bool] = []
        self._path = path
        self._ends: list[str] = []
        self._keys: dict[str, dict[str, str]] = {}
        self._values: dict[str, dict[str, dict[int, str]]] = {"node": defaultdict(dict), "edge": defaultdict(dict)}
        self._open: list[tuple[str, int]] = []
        self._undirected: list[bool] = []
        self._graphs = 0
        self._key = ""
        self._text: list[str] = []
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartDoctypeDeclHandler = self._doctype
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text.append

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self._path}, line {self.parser.CurrentLineNumber}: {cause}")

    def table(self, kind: str, own: list[str]) -> TextTable:
        cells = self.nodes if kind == "node" else self._ends
        columns = {name: cells[at :: len(own)] for at, name in enumerate(own)}
        count = len(cells) // len(own)
        given = self._values[kind]
        keys = [key for key, facts in self._keys.items() if facts.get("for", "all") in (kind, "all")]
        keys = [key for key in dict.fromkeys([*given, *keys]) if key in given or "default" in self._keys[key]]
        if count * len(keys) > MAX_CELLS:
            raise UsageError(f"{self._path}: {count:,} {kind}s × {len(keys):,} attributes are past {MAX_CELLS:,} cells")
        for key in keys:
            facts = self._keys.get(key, {})
            name = facts.get("attr.name", key)
            # networkx gives an attribute one key for each type that its values have.
            column = columns.setdefault(f"{name} (data)" if name in own else name, [facts.get("default", "")] * count)
            for row, text in given[key].items():
                column[row] = text
        frame = pd.DataFrame(columns, pd.RangeIndex(1, count + 1), dtype=str)
        return TextTable(self._path, frame, header_words={"id", "source"}, unit=f"{kind} {{}}")

    def _doctype(self, *_: object) -> None:
        raise self.error("it has a DOCTYPE, which GraphML does not need and which can be unsafe; remove it")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._text.clear()
        if tag == "data":
            self._key = attributes["key"]
        elif tag == "edge":
            self._open.append((tag, len(self.two_way)))
            self._ends += attributes["source"], attributes["target"]
            stated = attributes.get("directed")
            self.two_way.append(self._undirected[-1:] != [False] if stated is None else stated in ("false", "0"))
        elif tag == "node":
            self._open.append((tag, len(self.nodes)))
            self.nodes.append(attributes["id"])
        elif tag == "key":
            self._key = attributes["id"]
            self._keys[self._key] = attributes
        elif tag == "graph":
            self._graphs += not self._undirected
            if self._graphs > 1:
                raise self.error("a second graph begins here; save each in a file of its own")
            self._open.append((tag, 0))
            self._undirected.append(attributes.get("edgedefault") != "directed")
        elif tag == "hyperedge":
            raise self.error("hyperedges are not read; replace them with edges")

    def _end(self, tag: str) -> None:
        if tag == "data":
            kind, row = self._open[-1] if self._open else ("", 0)
            if kind in self._values:
                self._values[kind][self._key][row] = "".join(self._text).strip()
        elif tag in ("edge", "node"):
            self._open.pop()
        elif tag == "graph":
            del self._open[-1], self._undirected[-1]
        elif tag == "default":
            self._keys[self._key]["default"] = "".join(self._text).strip()
        self._text.clear()
