"""The one exception that the package raises on purpose."""


class Error(Exception):
    """A failure whose message names the cause, and the remedy if any."""
