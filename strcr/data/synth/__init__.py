"""Synthetic word crops. Word i is a pure function of the domain, the seed, i and the inputs."""

from .domains import DOMAINS, Domain, DomainName
from .inputs import Inputs
from .render import Renderer, Words, render_domain, render_words

__all__ = ["DOMAINS", "Domain", "DomainName", "Inputs", "Renderer", "Words", "render_domain", "render_words"]
