"""A table as HTML, CSV and LaTeX. Its text stays text in all three."""

import re
from numbers import Integral
from typing import Any

import pandas as pd

from strcr.evaluation.scoring import Score
from strcr.evaluation.spreadsheet import as_text
from strcr.workbench.style import text

SHORT_CELL = 24  # characters
WHOLE_TEXT_KEY = "Exact match and character error rate (CER) are of the whole text."

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "`": r"\textasciigrave{}",
    "\n": " ",
}


def whole_text_columns(score: Score, prefix: str = "", suffix: str = "") -> dict[str, float]:
    """What every table shows beside the protocol's accuracy."""
    figures = {"exact match": score.exact_match.value, "CER": score.character_error_rate}
    return {f"{prefix}{name}{suffix}": value for name, value in figures.items()}


def score_columns(score: Score) -> dict[str, float]:
    return {"accuracy (%)": score.accuracy.value} | whole_text_columns(score, suffix=" (%)")


def _cells(table: pd.DataFrame) -> list[list[str]]:
    def cell(value: Any) -> str:
        if pd.isna(value):
            return "–"
        if isinstance(value, float):
            return f"{value:z.1f}"
        return f"{value:,}" if isinstance(value, Integral) else str(value)

    return [
        [str(name) for name in table.columns],
        *([cell(value) for value in row] for row in table.itertuples(False)),
    ]


def _alignments(table: pd.DataFrame) -> list[str]:
    return ["right" if pd.api.types.is_numeric_dtype(kind) else "left" for kind in table.dtypes]


def to_html(table: pd.DataFrame) -> str:
    def cell(content: str, side: str, tag: str) -> str:
        unbroken = ";white-space:nowrap" if tag == "td" and len(content) <= SHORT_CELL else ""
        return f'<{tag} style="text-align:{side}{unbroken}">{text(content)}</{tag}>'

    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(cell(*pair, tag) for pair in zip(cells, sides, strict=True))}</tr>"

    sides = _alignments(table)
    header, *body = _cells(table)
    rows = "".join(row(cells, "td") for cells in body)
    return f"<table><thead>{row(header, 'th')}</thead><tbody>{rows}</tbody></table>"


def to_csv(table: pd.DataFrame) -> str:
    def inert(value: object) -> object:
        return as_text(value) if isinstance(value, str) else value

    return (
        table.map(inert).rename(columns=inert).to_csv(index=False, float_format="%.6g", lineterminator="\n")
    )


def _latex(content: str) -> str:
    return re.sub("-(?=-)", "-\0", content).translate(str.maketrans(_LATEX | {"\0": "{}"}))


def _latex_heading(name: str) -> str:
    """A set's size goes under its name, as in the field's tables."""
    sized = re.fullmatch(r"(.+) \(([\d,]+)\)", name)
    return rf"\shortstack{{{_latex(sized[1])}\\{sized[2]}}}" if sized else _latex(name)


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """Needs the booktabs package."""
    names, *rows = _cells(table)
    header, *body = (
        " & ".join(cells) + r" \\"
        for cells in [map(_latex_heading, names), *(map(_latex, row) for row in rows)]
    )
    columns = "".join(side[0] for side in _alignments(table))
    opening = [r"\begin{table}", r"\centering\small", rf"\caption{{{_latex(caption)}}}"]
    tabular = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*opening, *tabular, r"\end{table}", ""])
