"""An executed notebook as one HTML page: the finding first, code folded, provenance last."""

import base64
import html
import re
from pathlib import Path
from typing import NamedTuple

from nbconvert.filters import strip_ansi
from nbformat import NotebookNode

from strcr.workbench.reports import markdown
from strcr.workbench.style import text

# The browser itself then refuses scripts and the network, whatever a notebook's outputs hold.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
MARK = '<meta name="generator" content="strcr">'
INDEX = "index.html"
CREDIT = (
    "Made with strcr, after Zheng et al., <cite>Pushing the Performance Limit of Scene Text Recognizer "
    "without Human Annotation</cite>, CVPR 2022."
)


class Abstract(NamedTuple):
    """What the index page says of a report. Both parts are plain text."""

    title: str
    finding: str


def page(abstract: Abstract, body: str) -> str:
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{MARK}\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(abstract.title)}</title>"
        f'<meta name="description" content="{html.escape(abstract.finding)}">\n'
        f"<style>{style}</style></head>\n<body><main>\n{body}\n</main></body></html>\n"
    )


def read_abstract(path: Path) -> Abstract | None:
    """None unless strcr wrote the page."""
    with path.open(encoding="utf-8", errors="replace") as file:
        head = file.read(20_000)
    found = re.search(r'<title>(.*?)</title><meta name="description" content="(.*?)">', head, re.DOTALL)
    return Abstract(*map(html.unescape, found.groups())) if found and MARK in head else None


def report(notebook: NotebookNode, source: Path) -> str:
    body: list[str] = []
    moved: dict[str, list[str]] = {"finding": [], "provenance": [], "live": []}
    code: list[str] = []  # neighbouring cells share one fold
    for cell in notebook.cells:
        if "widget" in cell.metadata.get("tags", []):
            continue
        if cell.cell_type == "markdown":
            body += [_fold(code), markdown.to_html(cell.source, source.parent, cell.get("attachments"))]
        elif cell.cell_type == "code":
            code.append(cell.source)
            for output in cell.outputs:
                moved.get(output.get("metadata", {}).get("strcr"), body).append(
                    _output(output, source.parent)
                )
    flow = "\n".join([*body, _fold(code)])
    heading = re.search(r"<h1[^>]*>(.*?)</h1>", flow)
    title = _plain(heading[1]) if heading else source.stem
    opening = re.search(r"<p>(.*?)</p>", "".join(moved["finding"]))
    parts = [
        _byline(notebook),
        f"<h1>{text(title)}</h1>",
        *moved["finding"],
        flow.replace(heading[0], "", 1) if heading else flow,
    ]
    if moved["provenance"]:
        parts += ["<h2>How this was made</h2>", *moved["provenance"]]
    return page(Abstract(title, _plain(opening[1]) if opening else ""), _scrolling("\n".join(parts)))


def _byline(notebook: NotebookNode) -> str:
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    presets = dict.fromkeys(filter(None, (output.get("metadata", {}).get("preset") for output in outputs)))
    ran_at = f" Preset: {text(', '.join(presets))}." if presets else ""
    return f'<nav><a href="{INDEX}">All reports</a> · {CREDIT}{ran_at}</nav>'


def _scrolling(markup: str) -> str:
    """What can be wider than the screen scrolls in a box of its own, so that the page and captions do not."""
    wide = r'<table\b.*?</table>|<math [^>]*display="block".*?</math>|<img [^>]*style="width:[^>]*>'
    box = r'<div class="wide"><div class="cue"></div><div class="scroll" tabindex="0">\g<0></div></div>'
    return re.sub(wide, box, markup, flags=re.DOTALL)


def _fold(code: list[str]) -> str:
    """Empties `code`."""
    cells = "".join(f"<pre>{text(source)}</pre>" for source in code if source.strip())
    code.clear()
    return f"<details><summary>code</summary>{cells}</details>" if cells else ""


def _plain(markup: str) -> str:
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


def _output(output: NotebookNode, folder: Path) -> str:
    data = output.get("data", {})
    if "application/vnd.jupyter.widget-view+json" in data:
        return ""
    if "text/html" in data:
        return str(data["text/html"])
    for kind in ("image/png", "image/jpeg", "image/svg+xml"):
        if kind in data:
            encoded = base64.b64encode(data[kind].encode()).decode() if "svg" in kind else data[kind]
            return f'<img src="data:{kind};base64,{encoded}" alt="figure">'
    if written := data.get("text/markdown") or data.get("text/latex"):
        return markdown.to_html(written, folder)
    plain = output.get("text") or data.get("text/plain")
    return f"<pre>{text(strip_ansi(plain))}</pre>" if plain else ""
