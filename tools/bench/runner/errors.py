"""The one error that the command reports without a traceback."""


class BenchError(Exception):
    """Something that the user can put right. The message names the cause."""
