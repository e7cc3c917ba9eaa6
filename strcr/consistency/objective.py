"""The training objective: supervised loss + character-level consistency + domain alignment."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from strcr.charset import PAD
from strcr.config import Config
from strcr.consistency.alignment import alignment_loss, confident_characters
from strcr.consistency.ctc import ctc_loss
from strcr.consistency.losses import consistency_loss, supervised_loss
from strcr.consistency.target import PseudoLabels, TargetModel, confidence_filter
from strcr.hardware import Hardware
from strcr.model.decoder import Decoding
from strcr.model.trba import TRBA

BATCH_SIZES = 12  # of joint batches: convolution kernels are prepared anew for each size


class Views(NamedTuple):
    """One step's augmented crops. A supervised step has no unlabeled ones."""

    labeled: Tensor
    tokens: Tensor  # [N, T]
    for_target: Tensor | None = None
    for_online: Tensor | None = None


def objective(
    online: TRBA, target: TargetModel | None, views: Views, config: Config, hardware: Hardware
) -> dict[str, Tensor]:
    """Named diagnostics, of which `loss` is the one to minimise."""
    fixed, lengths = hardware.fixed_shapes, (views.tokens != PAD).sum(1)
    tokens = views.tokens if fixed else views.tokens[:, : int(lengths.max())]
    if target is None:
        columns = online.encode(views.labeled, bf16=hardware.bf16)
        labeled = online.decoder.follow(columns, tokens, None if fixed else lengths)
    else:
        assert views.for_target is not None and views.for_online is not None
        # The target model reads the weak view, and the filter keeps what it is confident of.
        pseudo = confidence_filter(target.read(views.for_target, hardware.bf16, fixed), config.threshold)
        # The online model reads the labeled crops and the strong view.
        strong = views.for_online
        if config.joint_batch and not fixed:
            rows = pseudo.kept_rows(multiple=max(len(strong) // BATCH_SIZES, 1))
            pseudo, strong = pseudo.select(rows), strong[rows]
        batches = [torch.cat([views.labeled, strong])] if config.joint_batch else [views.labeled, strong]
        columns = online.encode(*batches, bf16=hardware.bf16)
        labeled, unlabeled = _decode_both(online, columns, tokens, pseudo, config, fixed)

    # Supervised: cross-entropy on the labeled crops and, in short presets, CTC on their columns.
    logits = online.decoder.classify(labeled.states)
    terms = {"supervised": supervised_loss(logits, tokens)}
    loss = terms["supervised"]
    if online.ctc_head:
        terms["ctc"] = ctc_loss(online.ctc_head(columns[: len(tokens)]), tokens, lengths - 1, fixed)
        loss = loss + config.ctc_weight * terms["ctc"]
    if target is not None:
        # Consistency: through the projection, the online model should agree with the sharpened target.
        online_logits = online.decoder.classify(unlabeled.states, config.projection)
        terms["consistency"] = consistency_loss(
            online_logits, pseudo, config.consistency_loss, config.temperature
        )
        terms["confident_ratio"] = pseudo.ratio
        loss = loss + config.consistency_weight * terms["consistency"]
        if config.alignment_weight:
            # Domain alignment: glimpses of synthetic and of real characters should be spread alike.
            steps = pseudo.steps & pseudo.kept[:, None] if config.joint_batch else pseudo.steps
            terms["alignment"] = alignment_loss(
                labeled.glimpses,
                confident_characters(logits, tokens, tokens != PAD, config.alignment_labeled_threshold),
                unlabeled.glimpses,
                confident_characters(
                    online_logits, pseudo.tokens, steps, config.alignment_unlabeled_threshold
                ),
                config.alignment_form,
            )
            loss = loss + config.alignment_weight * terms["alignment"]
    return {"loss": loss, **terms}


def _decode_both(
    online: TRBA, columns: Tensor, tokens: Tensor, pseudo: PseudoLabels, config: Config, fixed: bool
) -> tuple[Decoding, Decoding]:
    """Decode the labeled and the unlabeled crops in one pass, since the decoder's steps cost per call."""
    count, labeled_width, unlabeled_width = len(tokens), tokens.shape[1], pseudo.tokens.shape[1]
    fed = pseudo.tokens  # character level: the target's tokens keep both sequences aligned
    if config.level == "sequence":
        fed = online.decoder.read(columns[count:], unlabeled_width, config.projection, stop=False).tokens
    width = max(labeled_width, unlabeled_width)
    both = torch.cat([functional.pad(part, (0, width - part.shape[1])) for part in (tokens, fed)])
    lengths = None if fixed else torch.cat([(tokens != PAD).sum(1), pseudo.steps.sum(1)])
    decoding = online.decoder.follow(columns, both, lengths)
    return (
        Decoding(*(part[:count, :labeled_width] for part in decoding)),
        Decoding(*(part[count:, :unlabeled_width] for part in decoding)),
    )
