"""Crops outside an LMDB: a folder of them, or a label file as another tool wrote it."""

from strcr.data.sources.rows import Rejections, Row
from strcr.data.sources.source import Source, read_source

__all__ = ["Rejections", "Row", "Source", "read_source"]
