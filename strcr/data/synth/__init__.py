"""Synthetic word crops. Word i is a pure function of (domain, seed, i)."""

from .domains import DOMAINS, Domain, DomainName
from .render import Words, render_domain, render_words

__all__ = ["DOMAINS", "Domain", "DomainName", "Words", "render_domain", "render_words"]
