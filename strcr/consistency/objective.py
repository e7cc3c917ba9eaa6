"""The training objective: supervised loss + character-level consistency + domain alignment."""

from torch import Tensor

from strcr.config import Config
from strcr.consistency.alignment import alignment_loss, confident_characters
from strcr.consistency.losses import consistency_loss
from strcr.consistency.online import OnlinePass, Views, follow_both
from strcr.consistency.own_terms import Step, own_terms
from strcr.consistency.target import TargetModel, confidence_filter
from strcr.model.network import Network


def objective(
    online: Network,
    target: TargetModel | None,
    views: Views,
    config: Config,
    online_pass: OnlinePass = follow_both,
) -> dict[str, Tensor]:
    """Named terms, of which `loss` is the one to minimise. A branch without crops adds none."""
    # The target model reads the weak view of the unlabeled crops, and the filter keeps what it is sure of.
    pseudo = views.taught
    if target and views.for_target is not None:
        pseudo = confidence_filter(target.read(views.for_target), config.threshold)

    # The online model reads the labeled crops along their labels, and the strong view along the target's.
    labeled, unlabeled, pseudo = online_pass(online, views, pseudo, config)

    # Supervised: cross-entropy on the labeled crops.
    terms = online.supervised_loss(labeled.columns, labeled.logits, labeled.tokens) if labeled else {}

    # Consistency: through the projection, the online model should agree with the sharpened target.
    if unlabeled and pseudo:
        terms["consistency"] = consistency_loss(
            unlabeled.logits, pseudo, config.consistency_loss, config.temperature
        )

    # Domain alignment: glimpses of synthetic and of real characters should be distributed alike.
    if labeled and unlabeled and config.alignment_weight:
        synthetic = confident_characters(labeled, config.alignment_labeled_threshold)
        real = confident_characters(unlabeled, config.alignment_unlabeled_threshold)
        terms["alignment"] = alignment_loss(
            labeled.glimpses, synthetic, unlabeled.glimpses, real, config.alignment_form
        )

    # A user's own terms, if there are any.
    terms |= own_terms(Step(online, views, labeled, unlabeled, pseudo), config)

    # The setting NAME_weight, if there is one, weighs the term NAME.
    first, *others = (getattr(config, f"{name}_weight", 1) * term for name, term in terms.items())
    return {"loss": sum(others, first), **terms} | ({"confident_ratio": pseudo.ratio} if pseudo else {})
