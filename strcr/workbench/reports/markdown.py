"""Markdown as HTML. Maths becomes MathML, which browsers draw with no script and no download."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from strcr.workbench.style import text


class _Renderer(IPythonRenderer):
    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return _mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        if name.rstrip("*") == "equation":
            return self.block_math(body)
        return self.block_math(f"\\begin{{{name}}}{body}\\end{{{name}}}")


def _mathml(latex: str, display: str) -> str:
    try:
        tree = convert_to_element(latex.replace("{aligned}", "{align*}"), display=display)
    except Exception:  # its errors have no common base, and one bad formula should not cost the report
        return f"<code>{text(latex)}</code>"
    # Symbols come as character references. The converter's own `convert` would unescape the user's text too.
    return tostring(tree, "unicode").replace("&amp;#x", "&#x")


def to_html(source: str, folder: Path, attachments: dict[str, Any] | None = None) -> str:
    """Images are embedded, from `folder` or the attachments."""
    renderer = _Renderer(
        escape=False, embed_images=True, exclude_anchor_links=True, path=str(folder), attachments=attachments
    )
    markup = str(MarkdownWithMath(renderer=renderer).render(source))
    return re.sub(r'href="(\w+)\.ipynb"', r'href="\1.html"', markup)  # a neighbour's report is beside this
