"""Tables for a paper. They need the packages booktabs, amssymb and graphicx."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

from bench.core.report.blocks import Table, one_line

_ROWS_ON_A_PAGE = 42
_COLUMNS_ON_A_PAGE = 6
_LONGEST_UNBROKEN = 70
_GREEK = "αβγδεζηθκλμνξπρστφχψωΓΔΘΛΞΠΣΦΨΩ"
_MATH = {
    "±": r"\pm",
    "↑": r"\uparrow",
    "↓": r"\downarrow",
    "→": r"\rightarrow",
    "×": r"\times",
    "−": "-",
    "∞": r"\infty",
    "▲": r"\blacktriangle",
    "▼": r"\blacktriangledown",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "<": "<",
    ">": ">",
    "|": "|",
    **{
        letter: "\\" + (str.capitalize if letter.isupper() else str.lower)(name).replace("amda", "ambda")
        for letter in _GREEK
        for name in unicodedata.name(letter).split()[-1:]
    },
}
_REPLACEMENTS = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # After \\ or a rule, a bracket or a star would be read as that command's argument.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {char: f"${symbol}$" for char, symbol in _MATH.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {'"': r"\texttt{\char34}", "–": "--", "⚠": r"\textbf{!}", "\N{REPLACEMENT CHARACTER}": "?"}
)
_FLOAT = r"""\begin{table}[htbp]
\centering\small
%s
\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
%s}
\end{table}
"""
_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,margin=15mm]{geometry}
\usepackage{amssymb,booktabs,graphicx}
\begin{document}
"""


def escape(text: str) -> str:
    spelled = re.sub("-(?=-)", "-\0", re.sub(r"(?<![\w.-])-(?=\d)", "−", one_line(text)))
    return spelled.translate(_REPLACEMENTS).replace("\0", "{}")


def floats(table: Table, caption: str, label: str) -> str:
    """A table with too many rows or columns goes on in further floats. What is still too wide is scaled down."""
    numbers = len(table.header) - table.labels
    first, *further = [
        _tabular(table, rows, [*range(table.labels), *(table.labels + at for at in columns)])
        for columns in _even_parts(numbers, _COLUMNS_ON_A_PAGE)
        for rows in _even_parts(len(table.rows), _ROWS_ON_A_PAGE)
    ]
    name = re.sub("[^a-zA-Z0-9:.-]", "-", label)
    heads = [rf"\caption{{{escape(caption)}}}\label{{tab:{name}}}"]
    heads += [rf"\caption{{{escape(caption)} (continued)}}"] * len(further)
    return "\n".join(_FLOAT % pair for pair in zip(heads, [first, *further], strict=True))


def document(tables: Iterable[str], note: str) -> str:
    # LaTeX holds only so many floats that wait for a place.
    body = re.sub(r"(?s)(.*?\\end\{table\}\n){1,16}", r"\g<0>\\clearpage\n", "\n".join(tables))
    return "\n".join([_PREAMBLE, rf"\noindent {escape(note)}", "", body, "\\end{document}\n"])


def _even_parts(count: int, most: int) -> list[range]:
    parts = max(math.ceil(count / most), 1)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def _tabular(table: Table, rows: range, columns: list[int]) -> str:
    def line(cells: list[str], spell: Callable[[str], str] = escape) -> str:
        return " & ".join(spell(cells[at]) for at in columns) + r" \\"

    def alignment(at: int) -> str:
        is_prose = any(len(row[at]) > _LONGEST_UNBROKEN for row in table.rows)
        return r"p{0.6\linewidth}" if is_prose else "l" if at < table.labels else "r"

    lines = [
        rf"\begin{{tabular}}{{{''.join(map(alignment, columns))}}}",
        r"\toprule",
        line(table.header, _heading),
        r"\midrule",
        *(line(table.rows[at]) for at in rows),
        *([r"\midrule", line(table.footer)] if table.footer and rows.stop == len(table.rows) else []),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _heading(text: str) -> str:
    name, _, condition = text.partition(" at ")
    return rf"\shortstack[r]{{{escape(name)}\\{escape(condition)}}}" if condition else escape(text)
