"""The training objective: supervised loss + character-level consistency + domain alignment."""

from torch import Tensor

from strcr.config import Config
from strcr.consistency.alignment import alignment_loss, confident_characters
from strcr.consistency.losses import consistency_loss
from strcr.consistency.online import OnlinePass, Views, follow_both, follow_labels, follow_pseudo_labels
from strcr.consistency.target import TargetModel, confidence_filter
from strcr.model.network import Network


def objective(
    online: Network, target: TargetModel, views: Views, config: Config, online_pass: OnlinePass = follow_both
) -> dict[str, Tensor]:
    """Named terms, of which `loss` is the one to minimise."""
    # The target model reads the weak view of the unlabeled crops, and the filter keeps what it is sure of.
    pseudo = confidence_filter(target.read(views.for_target), config.threshold)

    # The online model reads the labeled crops along their labels, and the strong view along the target's.
    labeled, unlabeled, pseudo = online_pass(online, views, pseudo, config)

    # Supervised: cross-entropy on the labeled crops.
    terms = online.supervised_loss(labeled.columns, labeled.logits, labeled.tokens)

    # Consistency: through the projection, the online model should agree with the sharpened target.
    terms["consistency"] = consistency_loss(
        unlabeled.logits, pseudo, config.consistency_loss, config.temperature
    )

    # Domain alignment: glimpses of synthetic and of real characters should be distributed alike.
    if config.alignment_weight:
        synthetic = confident_characters(labeled, config.alignment_labeled_threshold)
        real = confident_characters(unlabeled, config.alignment_unlabeled_threshold)
        terms["alignment"] = alignment_loss(
            labeled.glimpses, synthetic, unlabeled.glimpses, real, config.alignment_form
        )

    return _with_total(terms, config) | {"confident_ratio": pseudo.ratio}


def supervised_objective(online: Network, crops: Tensor, tokens: Tensor, config: Config) -> dict[str, Tensor]:
    """The first term alone, which the supervised twin minimises."""
    labeled = follow_labels(online, crops, tokens)
    return _with_total(online.supervised_loss(labeled.columns, labeled.logits, tokens), config)


def unlabeled_objective(
    online: Network, target: TargetModel, weak: Tensor, strong: Tensor, config: Config
) -> dict[str, Tensor]:
    """The second term alone, for a model that already reads and has no labeled crops."""
    pseudo = confidence_filter(target.read(weak), config.threshold)
    logits = follow_pseudo_labels(online, strong, pseudo, config).logits
    terms = {"consistency": consistency_loss(logits, pseudo, config.consistency_loss, config.temperature)}
    return _with_total(terms, config) | {"confident_ratio": pseudo.ratio}


def _with_total(terms: dict[str, Tensor], config: Config) -> dict[str, Tensor]:
    """The setting NAME_weight, if there is one, weighs the term NAME."""
    first, *others = (getattr(config, f"{name}_weight", 1) * term for name, term in terms.items())
    return {"loss": sum(others, first), **terms}
