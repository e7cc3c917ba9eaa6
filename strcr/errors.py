"""The one exception that users are meant to read."""


class StrcrError(Exception):
    """A problem that the user can fix; the message names the cause."""
