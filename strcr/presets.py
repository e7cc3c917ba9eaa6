"""The presets. Each lists what it changes of the paper's settings."""

from strcr.config import PPOCR_NAME, Config, check_names

FEW_LABELS = 1000

_SHORT = Config().replace(
    ctc_head=True,
    turn_tall=True,
    normalisation="ink",
    rectifier_start="ink",
    rectifier_rate=0.1,
    initialisation="torch",
    rendering="harsh",
    schedule="linear",
    warm_schedule="linear",
    rise=0.05,
    weight_decay=0.05,
    optimizer="muon",
    warm_optimizer="muon",
    joint_batch=True,
    ema_decay=0.995,
    alignment_form="covariance",
    alignment_weight=5,
    checkpoint_seconds=20,
)
_QUICK = _SHORT.replace(
    rectifier_width=0,
    stem=(32,),
    stem_stride=2,
    channels=(32, 64, 128, 128),
    blocks=(0, 1, 1, 0),
    lstm_layers=1,
    hidden=128,
    rendered_words=60_000,
    labeled_augment="none",
    warm_steps=650,
    warm_batch=64,
    warm_learning_rate=1e-2,
    steps=1300,
    learning_rate=2.5e-3,
    ema_decay=0.99,
    labeled_batch=12,
    unlabeled_batch=96,
    threshold=0.3,
    consistency_weight=3,
    validations=5,
)
_HOUR = _QUICK.replace(
    channels=(32, 96, 160, 160),
    hidden=192,
    rendered_words=500_000,
    warm_steps=1500,
    steps=11_000,
    learning_rate=4e-3,
    labeled_batch=64,
    unlabeled_batch=40,
    ema_decay=0.995,
    threshold=0.5,
    consistency_weight=1.5,
    validations=12,
    checkpoint_seconds=60,
)
_BASE = _QUICK.replace(
    consistency=False,
    keep_shape=True,
    image_size=(32, 128),
    max_length=100,
    channels=(32, 64, 144, 192),
    hidden=160,
    monotonic_attention=True,
    turn_over=True,
    joint_batch=False,
    rendering="varied",
    rendered_words=1_000_000,
    warm_steps=0,
    steps=10_500,
    labeled_batch=64,
    learning_rate=4e-3,
    rise=0.02,
    validations=7,
    checkpoint_seconds=60,
)
_GPU = _SHORT.replace(
    mask_dropped=True,
    rectifier_width=32,
    channels=(64, 128, 256, 256),
    blocks=(1, 1, 2, 1),
    rendered_words=600_000,
    warm_steps=4000,
    warm_batch=384,
    warm_learning_rate=3e-3,
    steps=2500,
    labeled_batch=256,
    unlabeled_batch=256,
    learning_rate=1e-3,
    validations=10,
)
_ADAPT = Config().replace(
    consistency_loss="ctc",
    alignment_weight=0,
    second_looks=("turned", "wider", "zoomed"),
    unlabeled_alone=True,
    target_augment="none",
    ema_decay=0.95,
    threshold=0.8,
    frozen_stages=2,
    start_share=0.5,
    steps=150,
    labeled_batch=8,
    unlabeled_batch=16,
    learning_rate=1e-4,
    schedule="linear",
    rise=0.1,
    weight_decay=0,
    clip_norm=1,
    warm_steps=200,  # taken only for new letters
    warm_batch=16,
    warm_schedule="linear",
    warm_learning_rate=1e-4,
    warm_output_rate=100,
    rendering="harsh",
    rendered_words=50_000,
    simulated_words=2000,
    validations=2,
    checkpoint_seconds=60,
)
# What `adapt` is for a start model of strcr's own, which is small and has much more to learn.
_ADAPT_TRBA = _HOUR.replace(
    few_labels=FEW_LABELS,
    rendered_words=50_000,
    warm_steps=800,  # taken only for new characters or another image size
    warm_learning_rate=5e-3,
    steps=600,
    learning_rate=4e-4,
    labeled_batch=48,
    unlabeled_batch=48,
    validations=4,
    checkpoint_seconds=20,
)

PRESETS: dict[str, Config] = {
    "smoke": _QUICK.replace(
        rectifier_width=2,
        rectifier_stride=2,
        stem=(8,),
        channels=(8, 8, 16, 16),
        blocks=(0, 0, 1, 0),
        hidden=16,
        warm_steps=6,
        warm_batch=8,
        steps=4,
        labeled_batch=8,
        unlabeled_batch=8,
        rendered_words=200,
        simulated_words=200,
        validations=2,
    ),
    "quick": _QUICK,
    "scratch": _QUICK,
    "hour": _HOUR,
    "base": _BASE,
    "adapt": _ADAPT,
    "gpu": _GPU,
    "paper": Config(),
}


def preset_name(name: str | None = None, /, **settings: object) -> str:
    """The preset that a name stands for.

    With no name: `adapt` if there is a model to start from, else `quick` on a CPU, `gpu` on a large GPU
    and `hour` on a small one.
    """
    # PyTorch takes a second to import, so only the branches that need it do.
    chosen = str(name or "auto").strip().lower()
    if chosen == "auto" and settings.get("start_from"):
        chosen = "adapt"
    elif chosen == "auto":
        from strcr.hardware import Hardware

        hardware = Hardware.choose(Config().replace(device=settings.get("device", "auto")).device)
        chosen = "quick" if hardware.device.type == "cpu" else "gpu" if hardware.is_large_gpu else "hour"
    check_names("preset", [chosen], PRESETS)
    return chosen


def preset(name: str | None = None, /, **settings: object) -> Config:
    """A preset with some settings changed, and with those that its start model supplies."""
    if (chosen := preset_name(name, **settings)) == "adapt":
        settings["start_from"] = settings.get("start_from") or PPOCR_NAME
    config = PRESETS[chosen].replace(**settings)
    if not config.start_from:
        return config
    from strcr.model.kinds import network_class
    from strcr.training.start import with_start_settings

    config = with_start_settings(config)
    if not network_class(config.network).IS_CTC:
        if chosen == "adapt":
            config = with_start_settings(_ADAPT_TRBA.replace(**settings))
        # On single words alone, a model that reads lines and blanks would forget them.
        return config.replace(rendering=settings.get("rendering", "varied")) if config.keep_shape else config
    if chosen == "adapt" and config.warm_steps:  # a few labels cannot teach new letters
        return config.replace(few_labels=settings.get("few_labels", FEW_LABELS))
    return config
