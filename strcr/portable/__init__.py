"""Reads word crops with a model that strcr exported. It needs only onnxruntime, NumPy and Pillow.

strcr reads with this very code, and `strcr export` copies it beside a model as `strcr_reader`.
"""

from strcr.errors import StrcrError
from strcr.portable.onnx_reader import Reader
from strcr.portable.words import Word

__all__ = ["Reader", "StrcrError", "Word"]
