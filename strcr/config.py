"""Every setting, as plain values. Defaults are the paper's."""

import dataclasses
import difflib
import re
import string
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

from strcr.errors import StrcrError
from strcr.methods import CTC_NETWORKS, CTC_SETTINGS, METHODS, TUNED, method_of
from strcr.own_code import LABEL, is_label, label_of

Size = tuple[int, int]  # of a crop as the model takes it: height, width

HEIGHT, WIDTH = 32, 100
PAPER_SIZE: Size = (HEIGHT, WIDTH)
BASE, PRETRAINED = "base", "pretrained"  # the models that ship: before and after consistency training
SHIPPED = (BASE, PRETRAINED)
PPOCR_NAME = "ppocr"  # names PP-OCRv6 small with its published weights
ASCII = " " + string.digits + string.ascii_letters + string.punctuation
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of Persian and Indic words
READING_ONLY = ("turn_tall", "turn_over")  # settings that change no weight
# What a fixed teacher leaves unused: it has no view or moving average, and its readings are plain labels.
TARGET_ONLY = ("target_augment", "ema_decay", "second_looks", "temperature", "projection")
TAKE_CODE = (
    "network",
    "labeled_augment",
    "target_augment",
    "online_augment",
    "labeled_term",
    "unlabeled_term",
)
METHOD_MEANING = f"A named group of settings, which those beside it override: {', '.join(METHODS)}."
LONGEST_SHOWN = 200  # characters of a charset
MOST_CHANGED = (
    *("data", "start_from", "charset", "max_length", "image_size", "steps", "seed"),
    *("learning_rate", "labeled_batch", "unlabeled_batch", "threshold", "pattern"),
    *("method", "network", "teacher"),
)


def split_list(value: object) -> object:
    """Accept a list as people type it: `[0, 1]`, `0,1`, `0 1` or a lone `0`."""
    if isinstance(value, str):
        return [item.strip("'\"") for item in value.strip().strip("[]()").replace(",", " ").split()]
    return value if isinstance(value, Iterable) else [value]


def _split_size(value: object) -> object:
    return split_list(re.sub("[xX×*]", " ", value) if isinstance(value, str) else value)


def _as_path(value: object) -> str | None:
    return None if value is None else str(value) or None


def _fold_case(value: object) -> object:
    return str(value).strip().lower()


def _name_or_label(value: object) -> object:
    return label_of(value) if callable(value) else value if is_label(value) else _fold_case(value)


def _as_label(value: object) -> object:
    if value and not (callable(value) or is_label(value)):
        raise ValueError("give a function, in Python")
    return _name_or_label(value) if value else None


Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Listed = BeforeValidator(split_list)
Location = Annotated[str | None, BeforeValidator(_as_path)]
AnyCase = BeforeValidator(_fold_case)
NameOrCode = BeforeValidator(_name_or_label)
Augmentation = Annotated[Literal["none", "weak", "strong"] | Annotated[str, Field(pattern=LABEL)], NameOrCode]
Term = Annotated[str | None, BeforeValidator(_as_label)]
Optimizer = Annotated[Literal["adamw", "adadelta", "muon"], AnyCase]
Schedule = Annotated[Literal["one_cycle", "linear", "constant"], AnyCase]
Protocol = Annotated[Literal["auto", "36", "62", "94", "letters", "exact"], AnyCase]
Precision = Annotated[Literal["auto", "bf16", "fp32"], AnyCase]

_STRICT = ConfigDict(
    extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
)


@dataclass(frozen=True, config=_STRICT)
class Architecture:
    """The network. Stored inside every model file."""

    network: Annotated[str, NameOrCode] = "trba"
    """`trba`, `crnn`, `vit`, `ppocr` or a class of your own. It brings the settings that it needs."""
    charset: Annotated[str, Field(min_length=1, max_length=50_000)] = ASCII
    """Characters that the model can read."""
    max_length: Annotated[int, Field(gt=0, le=200)] = 25
    """Longest word, in characters."""
    image_size: Annotated[
        tuple[Annotated[int, Field(ge=32, le=256)], Annotated[int, Field(ge=32, le=2048)]],
        BeforeValidator(_split_size),
    ] = PAPER_SIZE
    """Height and width to which crops are resized, such as 32x200. Allow 4 pixels of width a character."""
    keep_shape: bool = False
    """Crops keep their aspect ratio: they are resized to the height of `image_size`, at any width."""
    normalisation: Annotated[Literal["paper", "ink"], AnyCase] = "paper"
    """Pixels are scaled to -1 to 1 or, with `ink`, each crop to unit contrast and light ink on dark."""
    rectifier_width: Count = 64
    """Channels in the rectifier's first layer. With 0 it learns nothing, and only `ink` moves its points."""
    rectifier_stride: Annotated[int, Field(ge=1, le=4)] = 1
    """The rectifier looks for control points in the crop shrunk by this factor."""
    rectifier_start: Annotated[Literal["paper", "identity", "ink"], AnyCase] = "paper"
    """Where the control points start: the paper's slanted band, the crop's edges, or around the ink."""
    stem: Annotated[tuple[Positive, ...], Listed, Field(min_length=1)] = (32, 64)
    """Channels of the ResNet's first convolutions."""
    stem_stride: Annotated[int, Field(ge=1, le=2)] = 1
    """With 2, the first convolution strides and takes the place of the first pooling."""
    channels: Annotated[tuple[Positive, Positive, Positive, Positive], Listed] = (128, 256, 512, 512)
    """Channels of the four ResNet stages."""
    blocks: Annotated[tuple[Count, Count, Count, Count], Listed] = (1, 2, 5, 3)
    """Residual blocks in each stage."""
    lstm_layers: Positive = 2
    """BiLSTM layers."""
    hidden: Annotated[int, Field(ge=4)] = 256
    """Width of the BiLSTM, the attention and the decoder."""
    monotonic_attention: bool = False
    """The decoder prefers the columns just after those that it last read, so it keeps its place in lines."""
    ctc_head: bool = False
    """An auxiliary CTC head on the encoder, used in training only."""
    turn_tall: bool = False
    """Read a crop that is taller than wide also turned each way, and keep the most confident reading."""
    turn_over: bool = False
    """Read a doubtful crop upside down too, and keep that reading if it is far more confident."""


@dataclass(frozen=True, config=_STRICT)
class Consistency:
    """The unlabeled branch. A supervised run ignores all of it."""

    unlabeled_batch: Annotated[int, Field(ge=2)] = 288
    """Unlabeled crops a step."""
    unlabeled_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Share of the unlabeled set to use. Smaller shares are subsets of larger ones."""
    target_augment: Augmentation = "weak"
    """The view that the target model reads."""
    online_augment: Augmentation = "strong"
    """The view of an unlabeled crop that the online model reads."""
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.999
    """Moving average of the target model; 0 copies the online model every step."""
    threshold: Share = 0.5
    """Confidence at which an unlabeled crop is kept."""
    second_looks: Annotated[tuple[Annotated[Literal["turned", "wider", "zoomed"], AnyCase], ...], Listed] = ()
    """For a CTC network: other ways in which the target reads a crop that the filter would drop."""
    temperature: Annotated[float, Field(gt=0)] = 0.4
    """Sharpening of the target's distributions; 1 is none."""
    consistency_loss: Annotated[Literal["kl", "ce", "mse", "ctc"], AnyCase] = "kl"
    """KL divergence, cross-entropy against the target's characters, squared error, or CTC."""
    level: Annotated[Literal["character", "sequence"], AnyCase] = "character"
    """The online decoder is fed the target's characters, or its own."""
    projection: bool = True
    """Pass the online model's unlabeled branch through the projection."""
    joint_batch: bool = False
    """The online model takes labeled and unlabeled crops in one batch, and skips the dropped ones."""
    mask_dropped: bool = False
    """With `joint_batch`, dropped crops stay and count in BatchNorm, so that a GPU can record the step."""
    unlabeled_alone: bool = False
    """Without `labeled/`, render no words, unless a warm start or the generator's inputs call for them."""
    consistency_weight: Weight = 1.0
    """Weight of the consistency loss."""
    unlabeled_term: Term = None
    """A function of your own, whose result is added to the loss of each step that has unlabeled crops."""
    alignment_weight: Weight = 0.01
    """Weight of domain alignment; 0 is off."""
    alignment_form: Annotated[Literal["scatter", "covariance"], AnyCase] = "scatter"
    """`scatter` is the released form, whose scale grows with the batch; `covariance` is textbook CORAL."""
    alignment_labeled_threshold: Share = 0.6
    """Confidence at which a labeled crop joins domain alignment."""
    alignment_unlabeled_threshold: Share = 0.5
    """Confidence at which an unlabeled crop joins domain alignment."""


@dataclass(frozen=True, config=_STRICT)
class Recipe:
    """Labeled data and optimisation."""

    consistency: bool = True
    """Train on unlabeled crops too. False gives the supervised twin."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds the weights, the batches and the augmentation."""
    steps: Positive = 250_000
    """Training steps, after the warm start if there is one."""
    labeled_batch: Annotated[int, Field(ge=2)] = 384
    """Labeled crops a step."""
    labeled_augment: Augmentation = "strong"
    """The view of a labeled crop that the online model reads."""
    optimizer: Optimizer = "adamw"
    """`muon` orthogonalises the updates of hidden weight matrices, and is AdamW for the rest."""
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    """Peak rate."""
    schedule: Schedule = "one_cycle"
    """The rate rises and falls by half cosines or by straight lines, or is constant."""
    rise: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """Share of the steps over which the rate rises."""
    weight_decay: Weight = 0.01
    """Decoupled weight decay of AdamW and Muon."""
    adadelta_decay: Weight = 1e-4
    """Weight decay of Adadelta. It is an L2 penalty, and so on another scale."""
    clip_norm: Annotated[float, Field(gt=0)] = 5.0
    """Largest gradient norm."""
    rectifier_rate: Weight = 1.0
    """The rectifier's learning rate, as a multiple of the others'."""
    output_rate: Weight = 1.0
    """The learning rate of the weights that each character has of its own, as a multiple of the others'."""
    frozen_stages: Count = 0
    """Stages of the encoder, from the first, that are not trained. `ppocr` has four."""
    start_share: Annotated[float, Field(ge=0, lt=1)] = 0
    """Share of the start's weights in the model that is kept, which limits the harm of self-training."""
    initialisation: Annotated[Literal["kaiming", "torch"], AnyCase] = "kaiming"
    """Kaiming-normal weights, or PyTorch's own smaller ones."""
    ctc_weight: Weight = 1.0
    """Weight of the CTC loss, where there is a CTC head."""
    labeled_term: Term = None
    """A function of your own, whose result is added to the loss of each step that has labeled crops."""
    warm_steps: Count = 0
    """Steps of supervised warm start, a run of its own that other runs share."""
    warm_batch: Annotated[int, Field(ge=2)] = 384
    """Labeled crops a step in the warm start."""
    warm_optimizer: Optimizer = "adamw"
    """Optimizer of the warm start."""
    warm_schedule: Schedule = "one_cycle"
    """Schedule of the warm start."""
    warm_learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    """Peak rate of the warm start."""
    warm_output_rate: Weight = 1.0
    """`output_rate` in the warm start."""
    rendered_words: Annotated[int, Field(gt=0, le=20_000_000)] = 2_000_000
    """Words to render where the data folder has no `labeled/`. Each takes 9.6 kB of disk."""
    rendering: Annotated[Literal["plain", "harsh", "varied"], AnyCase] = "plain"
    """`harsh` words are often curved, blurred or badly lit. `varied` adds lines, print, codes and blanks."""
    rendered_share: Annotated[float, Field(ge=0, lt=1)] = 0
    """Where the data folder has `labeled/`: the share of each labeled batch that is rendered words."""
    few_labels: Count = 0
    """A `labeled/` of fewer crops than this is mixed with rendered words, by default three to one."""
    simulated_words: Annotated[int, Field(ge=20, le=2_000_000)] = 20_000
    """Unlabeled words of the simulated domain, used where there is no data folder."""
    validations: Positive = 125
    """Times that a run is scored on the validation set. The best of them is kept."""
    pattern: Location = None
    """A hint: a regular expression that every text matches. The model keeps it, and reads by it."""
    protocol: Protocol = "auto"
    """How readings are scored. `auto` is 36, letters or exact: the first that suits the charset."""
    precision: Precision = "auto"
    """`auto` is bf16 where the hardware has it."""
    tag: str = ""
    """Free text in the run's identity. Change it to train anew."""


@dataclass(frozen=True, config=_STRICT)
class Execution:
    """Where and how a run executes. A run is identified by none of it, but by the content of its inputs."""

    data: Location = None
    """The data folder, whose content identifies the run. Without one, the data is simulated."""
    start_from: Location = None
    """A run, a model file, `ppocr`, `pretrained` or `base`. It replaces the network and the warm start."""
    teacher: Location = None
    """A fixed model whose readings are the pseudo-labels, named like `start_from`; or `start`, the run's."""
    fonts: Location = None
    """A font file, or a folder of them, to render words with in place of the built-in faces."""
    words: Location = None
    """A text file of words to render, one a line, in place of the English dictionary."""
    lexicon: Location = None
    """A hint: a text file of every text that can occur, one a line. The model keeps them."""
    backgrounds: Location = None
    """An image, or a folder of them, to render words on in place of the built-in photos."""
    device: Annotated[str, AnyCase, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    processes: Annotated[int, Field(ge=1, le=64)] = 1
    """Processes on this machine that share each batch, with a GPU each. Under torchrun, it has no say."""
    launch: Annotated[Literal["auto", "compiled", "graphs", "eager"], AnyCase] = "auto"
    """A GPU replays a step as CUDA `graphs`, also `compiled`, or is `eager`. `auto` compiles long runs."""
    checkpoint_seconds: Weight = 300
    """Time between checkpoints."""
    tensorboard: bool = False
    """Also write the log for TensorBoard, into the run's folder. It needs the `tensorboard` extra."""
    cache_crops: Count = 1_000_000
    """Sets up to this size are decoded once and cached; larger ones stream, which counts as other data."""


@dataclass(frozen=True, config=_STRICT)
class Config(Execution, Consistency, Recipe, Architecture):
    """All settings under one flat set of names."""

    inherited: tuple[str, ...] = ()  # not a setting: those that `start_from` has yet to supply
    # Not a setting: the numbers that a `method` may have turned off, for the next method to get back.
    before_method: tuple[tuple[str, float], ...] = dataclasses.field(default=(), compare=False)

    @pydantic.model_validator(mode="after")
    def _check_together(self) -> Self:
        for character, count in Counter(self.charset).items():
            if count > 1 or not (character.isprintable() or character in JOINERS):
                fault = "more than once" if count > 1 else "which is not printable"
                raise ValueError(f"charset has {character!r} (U+{ord(character):04X}), {fault}")
        if self.rectifier_start == "ink" and self.normalisation != "ink":
            raise ValueError("rectifier_start=ink needs normalisation=ink")
        return self

    def replace(self, /, **settings: Any) -> "Config":
        """A copy with other settings, which may be given as text."""
        check_names("setting", settings, [*self.settings(), "method"])
        if not isinstance(settings.get("charset", ""), str):  # papermill has dropped any leading zero by now
            raise StrcrError("Give charset as text. With papermill, write -p settings charset=0123456789.")
        supplied = (*_names(Architecture), "warm_steps") if settings.get("start_from") else self.inherited
        inherited = tuple(name for name in supplied if name not in settings)
        method = str(settings.pop("method", None) or "").strip().lower().replace("-", "_").replace(" ", "_")
        tuned = {name: getattr(self, name) for name in TUNED if method} | dict(self.before_method)
        before_method = tuple((name, value) for name, value in tuned.items() if name not in settings)
        changed = self.settings() | self._implied(method, settings.get("network")) | settings
        try:
            return Config(**changed, inherited=inherited, before_method=before_method)
        except pydantic.ValidationError as error:
            raise StrcrError(explain("setting", error)) from None

    def _implied(self, method: str, network: object) -> dict[str, Any]:
        """The settings that naming a method or a network brings. What the network needs comes first."""
        implied: dict[str, Any] = {}
        if method:
            check_names("method", [method], METHODS)
            implied = dict(self.before_method) | METHODS[method]
        if not network:
            return implied | CTC_SETTINGS if method and self.consistency_loss == "ctc" else implied
        if getattr(network, "IS_CTC", False) or _fold_case(network) in CTC_NETWORKS:
            implied |= CTC_SETTINGS
        if self.start_from == BASE and _fold_case(network) != "trba":  # a warm start takes the TRBA's place
            implied |= {"start_from": None, "warm_steps": self.warm_steps or self.steps}
        return implied

    @property
    def method(self) -> str | None:
        """The method that the settings amount to, if any."""
        return method_of(self.settings())

    @property
    def is_taught(self) -> bool:
        """Whether pseudo-labels come from a fixed teacher, and not from a target model."""
        return self.consistency and self.teacher is not None

    @property
    def own_code(self) -> dict[str, str]:
        """The settings in use that stand for a user's own code, with their labels."""
        used = self.effective_settings()
        return {name: used[name] for name in TAKE_CODE if is_label(used.get(name))}

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for group in _GROUPS for name in _names(group)}

    def shown(self, name: str) -> object:
        """A setting for people to read. A charset can run to many pages."""
        if name == "charset" and len(self.charset) > LONGEST_SHOWN:
            return f"{self.charset[:40]}… ({len(self.charset):,} characters)"
        return getattr(self, name)

    @property
    def architecture(self) -> Architecture:
        return Architecture(**{name: getattr(self, name) for name in _names(Architecture)})

    @property
    def needs_labels(self) -> bool:
        """Whether a step has labeled crops even if the data has none, and so rendered words."""
        wants_words = self.warm_steps or self.fonts or self.words or self.backgrounds
        return bool(wants_words) or not (self.consistency and self.unlabeled_alone)

    def supervised_twin(self) -> "Config":
        """The same seed, steps, optimizer and labeled batches, without the unlabeled branch."""
        return self.replace(consistency=False)

    def warm_start(self) -> "Config | None":
        if not self.warm_steps:
            return None
        return self.replace(
            consistency=False,
            steps=self.warm_steps,
            labeled_batch=self.warm_batch,
            optimizer=self.warm_optimizer,
            schedule=self.warm_schedule,
            learning_rate=self.warm_learning_rate,
            output_rate=self.warm_output_rate,
            warm_steps=0,
            start_share=0,
        )

    def effective_settings(self) -> dict[str, Any]:
        """The settings that can affect the model: runs that agree on them, data and code are one run."""
        ignored = {*_names(Execution), "rendered_words", "simulated_words"}  # the counts show in the data
        if not self.consistency:
            ignored.update(_names(Consistency))
        if self.is_taught:
            ignored.update(TARGET_ONLY)
        if not self.warm_steps:
            ignored.update(
                name for name in _names(Recipe) if name.startswith("warm_") and name != "warm_steps"
            )
        return {name: value for name, value in self.settings().items() if name not in ignored}

    @staticmethod
    def groups() -> dict[str, dict[str, str]]:
        """Under each group's heading, what its settings do."""
        schemas = [pydantic.TypeAdapter(group).json_schema() for group in _GROUPS]
        groups = {
            schema["description"]: {
                name: field["description"] for name, field in schema["properties"].items()
            }
            for schema in schemas
        }
        groups[str(Recipe.__doc__)] = {"method": METHOD_MEANING} | groups[str(Recipe.__doc__)]
        return groups

    @staticmethod
    def meanings() -> dict[str, str]:
        return {name: meaning for group in Config.groups().values() for name, meaning in group.items()}


_GROUPS = (Architecture, Recipe, Consistency, Execution)


def _names(group: type) -> list[str]:
    return [field.name for field in dataclasses.fields(group)]


def check_names(kind: str, given: Iterable[str], known: Iterable[str]) -> None:
    """Refuse an unknown name, suggesting the nearest known one."""
    choices = list(known)
    for name in given:
        if name not in choices:
            near = difflib.get_close_matches(name.lower(), choices, n=1)
            hint = f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."
            raise StrcrError(f"Unknown {kind} '{name}'. {hint}")


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """`key=value` texts as settings."""
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise StrcrError(f"Write a setting as key=value, not '{assignment}'.")
        settings[name.strip().replace("-", "_")] = value
    return settings


def explain(kind: str, error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    if not first["loc"]:
        return f"Bad {kind}: {message}."
    return f"Bad {kind} {first['loc'][0]}={first['input']!r}: {message}."
