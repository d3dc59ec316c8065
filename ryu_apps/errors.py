"""Failures that a user can act on. REST shows the status; the command line, the exit code."""

from __future__ import annotations


class RyushiftError(Exception):
    """Something failed, and the message says what and what to do about it."""

    status = 500
    exit_code = 1

    def __init__(self, message: object, *, culprit: object = None) -> None:
        """The `culprit` is the key of the one resource at fault, where there is such."""
        super().__init__(message)
        self.culprit = culprit


class InvalidError(RyushiftError):
    """The input is wrong in itself."""

    status = 422
    exit_code = 2


class ConflictError(RyushiftError):
    """The input clashes with something else. The message names both sides."""

    status = 409
    exit_code = 2


class NotFoundError(RyushiftError):
    """The input names something that does not exist."""

    status = 404
    exit_code = 2


class SwitchError(RyushiftError):
    """A switch or a node agent refused what it was sent. The message names the owner."""

    status = 502


class UnavailableError(RyushiftError):
    """Something that the work needs, such as the store or Open vSwitch, is missing or down."""

    status = 503


class UnconfirmedError(RyushiftError):
    """A revision is committed, but not every switch confirmed it in time."""

    status = 504
