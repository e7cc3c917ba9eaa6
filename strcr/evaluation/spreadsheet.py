"""CSV cells that a spreadsheet neither runs nor rewrites."""

import re

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n']")
_PLAIN_NUMBER = re.compile(r"(0|[1-9][0-9]{0,10})(\.[0-9]{0,3}[1-9])?")
_VALUE = re.compile(  # such as 007, 1.50, 1E5, $5, 3/4, MAR1, 9 pm and true
    r"""(?=\D*\d)(
        [\d\s.,:/()%$€£¥+-] | (?<=[\d.])e(?=[+-]?\d) | [ap]m\b | (?<=\s)[ap]\b
        | jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)?
        | sep(tember|t)? | oct(ober)? | nov(ember)? | dec(ember)?
    )++ | true | false""",
    re.IGNORECASE | re.VERBOSE,
)


def as_text(cell: str) -> str:
    """With an apostrophe in front where needed. Taking a leading one off always gives the text back."""
    is_at_risk = _FORMULA.match(cell) or (_VALUE.fullmatch(cell) and not _PLAIN_NUMBER.fullmatch(cell))
    return f"'{cell}" if is_at_risk else cell
