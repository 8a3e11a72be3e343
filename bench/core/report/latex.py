"""Tables for a paper. They need the packages booktabs, amssymb and graphicx."""

import re
import unicodedata
from collections.abc import Iterable

from bench.core.report.blocks import Table, one_line

_ROWS_ON_A_PAGE = 36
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
_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,margin=15mm]{geometry}
\usepackage{amssymb,booktabs,graphicx}
\begin{document}
"""


def escape(text: str) -> str:
    spelled = re.sub("-(?=-)", "-\0", re.sub(r"(?<![\w.-])-(?=\d)", "−", one_line(text)))
    return spelled.translate(_REPLACEMENTS).replace("\0", "{}")


def floats(table: Table, caption: str, label: str) -> str:
    """A table that is too wide is scaled down, and one that is too long goes on in another float."""
    parts = []
    for start in range(0, max(len(table.rows), 1), _ROWS_ON_A_PAGE):
        last = start + _ROWS_ON_A_PAGE >= len(table.rows)
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{escape(caption)}{' (continued)' * (start > 0)}}}",
            *[rf"\label{{tab:{re.sub('[^a-zA-Z0-9:.-]', '-', label)}}}"] * (start == 0),
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * (len(table.header) - table.labels)}}}",
            r"\toprule",
            " & ".join(map(_heading, table.header)) + r" \\",
            r"\midrule",
            *map(_row, table.rows[start : start + _ROWS_ON_A_PAGE]),
            *[r"\midrule", _row(table.footer)] * bool(table.footer and last),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def document(tables: Iterable[str], note: str) -> str:
    # LaTeX holds only so many floats that wait for a place.
    body = [table + "\\clearpage\n" * (number % 12 == 0) for number, table in enumerate(tables, 1)]
    return "\n".join([_PREAMBLE, rf"\noindent {escape(note)}", "", *body, "\\end{document}\n"])


def _heading(text: str) -> str:
    name, _, condition = text.partition(" at ")
    return rf"\shortstack[r]{{{escape(name)}\\{escape(condition)}}}" if condition else escape(text)


def _row(cells: list[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
