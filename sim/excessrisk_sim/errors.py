"""The ways in which work can be refused or fail."""


class InputError(ValueError):
    """The request cannot be carried out as written; nothing was changed."""


class RunError(RuntimeError):
    """Work could not be finished; what was stored remains valid."""


class NoTheory(Exception):
    """The large-sample theory has no answer; the message says why."""
