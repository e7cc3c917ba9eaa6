"""The labelling loop: which crop to ask about next, and where its answer goes."""

from strcr.labelling.folder import with_answers
from strcr.labelling.loop import Labelling, Purpose, Question, Tally

__all__ = ["Labelling", "Purpose", "Question", "Tally", "with_answers"]
