"""The settings `labeled_term` and `unlabeled_term`: a user's own terms of the loss."""

from typing import NamedTuple

from torch import Tensor

from strcr.config import Config
from strcr.consistency.online import Branch, Views
from strcr.consistency.target import PseudoLabels
from strcr.errors import StrcrError
from strcr.model.network import Network
from strcr.own_code import code_of


class Step(NamedTuple):
    """What a term is given."""

    online: Network
    views: Views
    labeled: Branch | None
    unlabeled: Branch | None
    pseudo: PseudoLabels | None  # of the crops in `unlabeled`


def own_terms(step: Step, config: Config) -> dict[str, Tensor]:
    """Each counts in the steps that have its branch."""
    terms = {}
    for setting, branch in {"labeled_term": step.labeled, "unlabeled_term": step.unlabeled}.items():
        if branch and (label := getattr(config, setting)):
            term = code_of(setting, label)(step)
            if not (isinstance(term, Tensor) and term.ndim == 0):
                given = (
                    f"shape {list(term.shape)}" if isinstance(term, Tensor) else f"a {type(term).__name__}"
                )
                raise StrcrError(
                    f"{setting}={label} gave {given}. It must give a scalar tensor, such as a mean."
                )
            terms[setting] = term
    return terms
