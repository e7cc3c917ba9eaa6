"""The models and optimizers of a run, and one step of training."""

import contextlib
import copy
import itertools
import logging
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from strcr.augment.own import transformed
from strcr.augment.policies import Draws, apply_draws, batched, draw
from strcr.charset import END, PAD
from strcr.config import Config
from strcr.consistency.guided_target import GuidedTarget
from strcr.consistency.objective import objective
from strcr.consistency.online import OnlinePass, Views, follow_both
from strcr.consistency.target import TargetModel, taught_labels
from strcr.data.batches import Batch
from strcr.errors import StrcrError
from strcr.fast import accelerate
from strcr.fast.graphs import compile_backbones, recorded
from strcr.hardware import Hardware
from strcr.hints import Hints
from strcr.methods import CTC_SETTINGS
from strcr.model.file import CONSTANTS_BEFORE_FORMAT_4
from strcr.model.kinds import new_network
from strcr.model.network import Network
from strcr.own_code import is_label
from strcr.seeding import next_seed, seeded
from strcr.training.joint_batch import follow_jointly, follow_kept_jointly
from strcr.training.optimizers import build_optimizers, learning_rate
from strcr.training.ranks import Ranks

COMPILE_FROM = 20_000  # steps; a shorter run would not win back the minutes that compiling takes
OWN_CODE_STREAM = 3  # of random numbers; the views have those before it

log = logging.getLogger(__name__)


class Diverged(StrcrError):
    """The loss or its gradient is no longer finite."""


class ViewSource(NamedTuple):
    """What one view is made from."""

    images: Tensor  # uint8 [N, H, W, 3]
    aspects: Tensor
    draws: Draws


def view_policies(config: Config) -> dict[str, str]:
    """The augmentation of each of the `Views` that a run can have."""
    policies: dict[str, str] = {"labeled": config.labeled_augment}
    if config.consistency and not config.is_taught:
        policies["for_target"] = config.target_augment
    if config.consistency:
        policies["for_online"] = config.online_augment
    return policies


class Loss(nn.Module):
    """From stored crops to the loss. As one module of tensors, it can be recorded and put under DDP."""

    def __init__(
        self,
        online: Network,
        target: TargetModel | None,
        config: Config,
        hardware: Hardware,
        kept_share: float = 1,
    ) -> None:
        super().__init__()
        self.online, self.target, self.config, self.hardware = online, target, config, hardware
        self.policies = {name: batched(policy) for name, policy in view_policies(config).items()}
        self.kept_share = kept_share
        joint = follow_jointly if config.mask_dropped else follow_kept_jointly
        self.online_pass: OnlinePass = joint if config.joint_batch else follow_both

    def forward(self, sources: dict[str, ViewSource], texts: dict[str, Tensor]) -> dict[str, Tensor]:
        """Both are keyed by the name of a view. `texts` has tokens: labels, and a teacher's readings."""
        crops = {
            name: apply_draws(
                self.policies[name], images.permute(0, 3, 1, 2), aspects, draws, self.hardware.fixed_shapes
            )
            for name, (images, aspects, draws) in sources.items()
        }
        terms = self.terms(crops, {name: tokens.long() for name, tokens in texts.items()})
        return {name: term if name == "loss" else term.detach() for name, term in terms.items()}

    def terms(self, crops: dict[str, Tensor], texts: dict[str, Tensor]) -> dict[str, Tensor]:
        views = Views(
            crops.get("labeled"), texts.get("labeled"), crops.get("for_target"), crops.get("for_online")
        )
        if self.config.is_taught:
            taught = taught_labels(texts["for_online"], len(self.online.charset), self.kept_share)
            views = views._replace(taught=taught)
        return objective(self.online, self.target, views, self.config, self.online_pass)


class Learner:
    def __init__(
        self,
        config: Config,
        hardware: Hardware,
        start: Network | None = None,
        ranks: Ranks | None = None,
        kept_share: float = 1,
    ) -> None:
        """With a fixed teacher, `kept_share` is the confident ratio: batches hold only the kept crops."""
        config = config.replace(projection=False, second_looks=()) if config.is_taught else config
        self.config, self.hardware, self.ranks = config, hardware, ranks or Ranks()
        self._kept_share, self._has_own_code = kept_share, bool(config.own_code)
        start = start or new_network(config.architecture, config.seed, config.initialisation == "kaiming")
        _refuse_unfit_method(start, config)
        self.online = accelerate(start, hardware).train()
        self.online.hints = Hints.of(config) if config.pattern or config.lexicon else start.hints
        groups = self.online.parameter_groups()
        # DDP and CUDA graphs expect a gradient for every weight that asks for one.
        unused = () if config.consistency and config.projection else groups.projection
        for weight in itertools.chain(unused, *groups.stages[: config.frozen_stages]):
            weight.requires_grad_(False)
        self.target = self._target() if config.consistency and not config.is_taught else None
        self._optimizers = build_optimizers(self.online, config, hardware.dtype)
        self._weights = list(self.online.parameters())
        self._start_weights = [weight.detach().clone() for weight in self._weights if config.start_share]
        self._statistics = self.online.statistics()
        self._loss: nn.Module | None = None

    def _target(self) -> TargetModel:
        is_guided = any(self.online.hints) or self.config.second_looks
        target = (
            GuidedTarget(self.online, self.config)
            if is_guided
            else TargetModel(self.online, self.config.ema_decay)
        )
        accelerate(target.model, self.hardware)  # a copy loses the single block of weights that cuDNN wants
        return target

    @property
    def models(self) -> dict[str, Network]:
        return {"online": self.online} | ({"target": self.target.model} if self.target else {})

    @torch.no_grad()
    def result(self) -> Network:
        """The model to validate and keep: the online one, moved back towards its start by `start_share`."""
        if not self._start_weights:
            return self.online
        blend = copy.deepcopy(self.online)
        for weight, start in zip(blend.parameters(), self._start_weights, strict=True):
            weight.lerp_(start.to(weight.device), self.config.start_share)
        return blend

    def step(self, step: int, labeled: Batch | None, unlabeled: Batch | None) -> dict[str, Tensor]:
        """Train on one batch, without waiting for the device. Steps count from 0.

        Returns the named diagnostics, on the device.
        """
        inputs = self.inputs(step, labeled, unlabeled)
        if self._loss is None:
            self._loss = self._prepare_loss(inputs)
        with self._seeded(step) if self._has_own_code else contextlib.nullcontext():
            terms = self._loss(*inputs)
        terms["loss"].backward()
        terms["gradient_norm"] = nn.utils.clip_grad_norm_(self._weights, self.config.clip_norm, foreach=True)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(self.config, step) * group["scale"]
            optimizer.step()
            optimizer.zero_grad()
        self.ranks.average(self._statistics)  # the target copies them, and must be equal on every rank
        if self.target:
            self.target.update()
        return dict(zip(terms, torch.stack(list(terms.values())).detach(), strict=True))

    def inputs(self, step: int, labeled: Batch | None, unlabeled: Batch | None) -> tuple[Any, ...]:
        """The arguments of `Loss`, on the device."""
        config, upload = self.config, self.hardware.upload
        sources, texts = dict[str, ViewSource](), dict[str, Tensor]()
        unlabeled = unlabeled and unlabeled._replace(images=upload(unlabeled.images))  # once for two views
        for name, policy in view_policies(config).items():
            if not (batch := labeled if name == "labeled" else unlabeled):
                continue
            # Each view has its own draws, so a supervised twin sees the very same labeled views.
            random, images = self._random(step, len(sources)), upload(batch.images)
            if is_label(policy):
                images = upload(transformed(policy, images.permute(0, 3, 1, 2), random).permute(0, 2, 3, 1))
            draws = draw(batched(policy), len(images), random)
            sources[name] = ViewSource(images, upload(batch.aspects), Draws(*map(upload, draws)))
            if name == "labeled" or config.is_taught:
                texts[name] = upload(self._trimmed(batch.tokens))
        return sources, texts

    def _random(self, step: int, stream: int) -> np.random.Generator:
        config = self.config
        return np.random.default_rng([config.seed, 2, stream, config.warm_steps + step, self.ranks.rank])

    def _seeded(self, step: int) -> contextlib.AbstractContextManager[None]:
        """For a user's code that draws random numbers, as dropout does."""
        return seeded(next_seed(self._random(step, OWN_CODE_STREAM)), self.hardware.device)

    def _trimmed(self, tokens: NDArray[np.int32]) -> NDArray[np.int32]:
        if not tokens.shape[1]:  # a teacher that kept nothing: every reading is empty
            return np.full((len(tokens), 1), END, np.int32)
        return tokens if self.hardware.fixed_shapes else tokens[:, : (tokens != PAD).sum(1).max()]

    def _prepare_loss(self, inputs: tuple[Any, ...]) -> nn.Module:
        config, device = self.config, self.hardware.device
        if config.alignment_form == "scatter":  # it grows with the square of the batch, which ranks share
            config = config.replace(alignment_weight=config.alignment_weight * self.ranks.count**2)
        loss: nn.Module = Loss(self.online, self.target, config, self.hardware, self._kept_share)
        buffers = list(self.online.buffers())
        before = [buffer.clone() for buffer in buffers]
        if self._should_compile():
            compile_backbones(loss, inputs, self.models.values())
        if self._can_record(inputs) and config.launch != "eager":
            loss = recorded(loss, inputs, device)
        for buffer, values in zip(buffers, before, strict=True):
            buffer.copy_(values)  # trial passes move BatchNorm's statistics
        return nn.parallel.DistributedDataParallel(loss) if self.ranks.count > 1 else loss

    def _can_record(self, inputs: tuple[Any, ...]) -> bool:
        """Not with batches of changing size, or where hints, CTC or a user's code look at results."""
        varies = self.config.keep_shape or self.online.IS_CTC or isinstance(self.target, GuidedTarget)
        skips = self.config.consistency and self.config.joint_batch and not self.config.mask_dropped
        varies = varies or skips or self._has_own_code
        return self.hardware.has_graphs and "labeled" in inputs[0] and not varies

    def _should_compile(self) -> bool:
        config = self.config
        can_compile = self.hardware.can_compile() and not config.keep_shape
        if config.launch == "compiled" and not can_compile:
            log.warning(
                "Running without compiling. launch=compiled needs crops of one size, a GPU from Ampere on, "
                "Triton, a C compiler and Python's headers."
            )
        return can_compile and {"compiled": True, "auto": config.steps >= COMPILE_FROM}.get(
            config.launch, False
        )

    def state_dict(self) -> dict[str, Any]:
        if not all(weight.isfinite().all() for weight in self.online.state_dict().values()):
            raise Diverged("The weights are not finite.")
        return {
            "constants": self.online.constants,
            "start": self._start_weights,
            "online": self.online.state_dict(),
            "target": self.target.model.state_dict() if self.target else None,
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, model in self.models.items():
            model.load_state_dict(state[name])
            model.constants.update(state.get("constants", CONSTANTS_BEFORE_FORMAT_4))
        self._start_weights = state.get("start", [])
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)


def _refuse_unfit_method(network: Network, config: Config) -> None:
    if config.frozen_stages > (stages := len(network.parameter_groups().stages)):
        raise StrcrError(f"network={config.network} can freeze {stages} stages. Lower frozen_stages.")
    if not config.consistency:
        return
    if config.second_looks and not network.IS_CTC:
        raise StrcrError(f"second_looks is for CTC networks, and network={config.network} is not one.")
    if network.IS_CTC and any(getattr(config, name) != value for name, value in CTC_SETTINGS.items()):
        raise StrcrError(
            f"network={config.network} needs consistency_loss=ctc, alignment_weight=0 and joint_batch=false. "
            "Naming the network sets them, and so does preset adapt."
        )
    if config.consistency_loss == "ctc" and not network.IS_CTC:
        raise StrcrError(
            f"consistency_loss=ctc is for CTC networks, and network={config.network} is not one."
        )
