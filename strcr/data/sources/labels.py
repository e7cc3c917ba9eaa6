"""What is not a label, though it stands in a label's place."""

import re
from collections.abc import Sequence

from strcr.errors import StrcrError

MAX_LABEL = 1000  # characters; a model reads 200 at most
TOO_LONG = f"label of over {MAX_LABEL:,} characters"
BOXES = "boxes in a photo, not a crop's label"
JSON_TEXT = "JSON text or a list as the label"
ILLEGIBLE = "label ### (illegible)"
CELL_ERROR = "spreadsheet's error, such as #NAME?, as the label"
SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing", "eval"}
CONFIRM = "If these are the texts in the images, say so with `strcr import --label-column {}`."

# A spreadsheet saves these in place of a text that it took for a formula, such as -SALE.
_CELL_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#N/A", "#ERROR!"}
_NUMBER = r"-?(?:0|[1-9]\d{0,4})(?:\.\d+)?"
_BOX_LIST = re.compile(r"""\[\s*(\{\s*["']|[\[(]+\s*-?[\d.]+\s*,)""")
_JSON = re.compile(
    rf"""\{{\s*["'][^"']*["']\s*:.*|\[\s*(["'].*["']|{_NUMBER}(\s*,\s*{_NUMBER}){{2,}})?\s*\]|\{{\}}""",
    re.DOTALL,
)
_SCORE = re.compile(r"0?[.,]\d+|1[.,]0+|\d(\.\d+)?[eE]-\d+")
_AMOUNT = re.compile(r"\d+[.,]\d+")
_NUMBERS = re.compile(rf"[\[(]?{_NUMBER}([ ,;]+{_NUMBER})*[\])]?")
_BOX_AND_TEXT = re.compile(rf"({_NUMBER}[ ,;]+){{4}}.+|.+([ ,;]{_NUMBER}){{4}}")
_WRITTEN_NUMBER = re.compile(r"\d{1,3}([ ,]\d{3})+([.,]\d\d)?$|(.* )?0\d")  # as 1 234 567 or 06 12 34 56


def label_problem(label: str) -> str | None:
    """Why one label cannot be the text of a crop."""
    if label in _CELL_ERRORS:
        return CELL_ERROR
    if label.startswith(("[", "{", "###")):
        if _BOX_LIST.match(label):
            return BOXES
        if _JSON.fullmatch(label):
            return JSON_TEXT
        if not label.strip("#"):
            return ILLEGIBLE
    return TOO_LONG if len(label) > MAX_LABEL else None


def refuse_other_content(labels: Sequence[str], column: str, is_named_label: bool) -> None:
    """One `0.9` or `test` may be a word, but a column of nothing else is more likely not the labels."""
    kind = None
    if _are_number_lists(labels):  # even under the name `label`
        kind = "class numbers or boxes"
    elif not is_named_label and len(labels) > 1 and _are_scores(labels, share=0.9):
        kind = "scores"
    elif not is_named_label and _are_splits(labels):
        kind = "names of splits"
    if kind:
        raise StrcrError(
            f"its labels, such as {labels[0]!r}, look like {kind} and not like text. {CONFIRM.format(column)}"
        )


def refuse_joined_column(labels: Sequence[str], separator: str) -> None:
    """Where nothing shows the end of a label, `OPEN 0.9` may be one field or two."""
    split = [label.split(separator) for label in labels]
    for end in (-1, 0):
        fields = [parts[end].strip() if len(parts) > 1 else "" for parts in split]
        kind = "score" if _are_scores(fields, share=0.5) else "split's name" if _are_splits(fields) else None
        if kind:
            example = next(label for label in labels if separator in label)
            raise StrcrError(
                f"a {kind} seems to be joined to each label, as in {example!r}. Delete it, or put the "
                "columns under a header. If it is part of the text, put a tab between each name and label."
            )


def _are_scores(fields: Sequence[str], share: float) -> bool:
    others = [field for field in fields if not _SCORE.fullmatch(field)]
    if len(others) == len(fields) or any(map(_AMOUNT.fullmatch, others)):  # 12.50 shows that 0.90 is a price
        return False
    return sum(field not in ("0", "1") for field in others) < (1 - share) * len(fields)


def _are_splits(fields: Sequence[str]) -> bool:
    splits = [field.lower() for field in fields if field.lower() in SPLITS]
    return len(splits) > 0.9 * len(fields) and (len(set(splits)) > 1 or len(splits) >= 10)


def _are_number_lists(labels: Sequence[str]) -> bool:
    matching = [label for label in labels if _NUMBERS.fullmatch(label) or _BOX_AND_TEXT.fullmatch(label)]
    if len(matching) <= 0.9 * len(labels):
        return False
    lists = [re.findall(_NUMBER, label) for label in matching if not _WRITTEN_NUMBER.match(label)]
    # The groups of a card or phone number are all long.
    has_short = any(abs(float(number)) < 100 for numbers in lists for number in numbers)
    return has_short and 2 * sum(len(numbers) > 2 for numbers in lists) > len(labels)
