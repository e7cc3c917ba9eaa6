"""The model that a run starts from, and the settings that it supplies."""

import dataclasses
import hashlib
import logging
from collections.abc import Callable

from strcr.config import Config
from strcr.convert.loading import load_model
from strcr.errors import StrcrError
from strcr.methods import CTC_SETTINGS
from strcr.model.network import Network
from strcr.storage import digest

Loader = Callable[[str], Network]  # `load_model`, or one that remembers its models

log = logging.getLogger(__name__)


def with_start_settings(config: Config, load: Loader = load_model) -> Config:
    """The start model's network and no warm start, except where the config was told otherwise."""
    if not (config.start_from and config.inherited):
        return config
    try:
        model = load(config.start_from)
    except StrcrError as error:
        raise StrcrError(f"Bad setting start_from: {error}") from None
    supplied = dataclasses.asdict(model.architecture)
    if supplied["keep_shape"] and "keep_shape" in config.inherited and "image_size" not in config.inherited:
        log.warning("The start model reads crops at their own shape, so image_size is not needed.")
        config = dataclasses.replace(config, inherited=(*config.inherited, "image_size"))
    new = set() if "charset" in config.inherited else set(config.charset) - set(supplied["charset"])
    # For a mark of punctuation, a warm start on rendered words would cost a general model more than it gains.
    has_new_characters = any(map(str.isalnum, new)) if supplied["keep_shape"] else bool(new)
    has_much_to_learn = has_new_characters or "image_size" not in config.inherited
    supplied["warm_steps"] = config.warm_steps if has_much_to_learn else 0
    # Naming a CTC network would replace these.
    chosen = {name: getattr(config, name) for name in CTC_SETTINGS if model.IS_CTC}
    return config.replace(**chosen, **{name: supplied[name] for name in config.inherited})


def weights_fingerprint(model: Network) -> str:
    hasher = hashlib.sha256(model.architecture.charset.encode())
    for weight in model.state_dict().values():
        hasher.update(weight.numpy().tobytes())
    if any(model.hints):
        hasher.update(digest(model.hints).encode())
    return digest(hasher.hexdigest())
