"""The one exception that reaches the user as a message."""


class BenchError(Exception):
    """A measurement cannot be made; the message names the cause."""
