"""The exceptions that users are meant to read."""


class StrcrError(Exception):
    """A problem that the user can fix; the message names the cause."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class Stopped(KeyboardInterrupt):
    """Ctrl-C or Jupyter's stop button during training; the message says what is saved."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]
