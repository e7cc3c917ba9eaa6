"""The setting `joint_batch`: the online model takes both branches as one batch, without the dropped crops."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from strcr.charset import PAD
from strcr.config import Config
from strcr.consistency.online import Branch, Branches, Views, follow_both, tokens_to_feed
from strcr.consistency.target import PseudoLabels
from strcr.model.network import Network

BATCH_SIZES = 12  # convolution kernels are prepared anew for each size


def follow_jointly(online: Network, views: Views, pseudo: PseudoLabels | None, config: Config) -> Branches:
    """Dropped crops are masked, so that shapes are fixed."""
    if views.labeled is None or views.tokens is None or views.for_online is None or not pseudo:
        return follow_both(online, views, pseudo, config)
    if config.keep_shape:  # batches of two widths cannot be joined
        return follow_both(online, views, pseudo, config)
    count, labeled_steps = len(views.labeled), views.tokens != PAD
    columns = online.encode(torch.cat([views.labeled, views.for_online]))
    tokens = _joined(views.tokens, tokens_to_feed(online, columns[count:], pseudo, config))
    states, glimpses = online.follow(columns, tokens, _joined(labeled_steps, pseudo.steps))

    def branch(rows: slice, tokens: Tensor, steps: Tensor, project: bool) -> Branch:
        own = rows, slice(tokens.shape[1])
        return Branch(columns[rows], online.classify(states[own], project), glimpses[own], tokens, steps)

    return Branches(
        branch(slice(count), views.tokens, labeled_steps, project=False),
        branch(slice(count, None), pseudo.tokens, pseudo.steps & pseudo.kept[:, None], config.projection),
        pseudo,
    )


def follow_kept_jointly(
    online: Network, views: Views, pseudo: PseudoLabels | None, config: Config
) -> Branches:
    """Dropped crops are skipped, but for those that fill the batch up to one of a few sizes."""
    if views.labeled is None or views.for_online is None or not pseudo:
        return follow_both(online, views, pseudo, config)
    multiple = max(len(pseudo.kept) // BATCH_SIZES, 1)
    count = max(math.ceil(int(pseudo.kept.sum()) / multiple), 1) * multiple
    rows = pseudo.kept.argsort(descending=True, stable=True)[:count]
    chosen = PseudoLabels(
        pseudo.logits[rows], pseudo.tokens[rows], pseudo.steps[rows], pseudo.kept[rows], pseudo.ratio
    )
    return follow_jointly(online, views._replace(for_online=views.for_online[rows]), chosen, config)


def _joined(first: Tensor, second: Tensor) -> Tensor:
    width = max(first.shape[1], second.shape[1])
    return torch.cat([functional.pad(part, (0, width - part.shape[1])) for part in (first, second)])
