"""The exceptions, and the warning."""

import inspect
import warnings
from pathlib import Path


class Error(Exception):
    """The base of all of kseek's exceptions. An error never means "not found"."""

    retriable: bool = False
    """Whether the same call may succeed later."""


class ArgumentError(Error, ValueError):
    """An argument, a setting or a file that one names cannot be used."""


class UnknownNameError(Error, LookupError):
    """There is no such topic, partition, consumer group or profile."""


class NetworkError(Error):
    """A broker cannot be reached, or has stopped answering."""


class AccessError(Error):
    """The login was refused, or the user lacks a permission."""


class UncertainError(Error):
    """The answer may lack records. With `lenient=True`, this is a `Note` instead."""


class LogChangedError(Error):
    """The log was trimmed, truncated, compacted or made again since its ends were fixed."""


class CorruptError(Error):
    """Records that the answer depends on are damaged."""


class DecodeError(Error):
    """A key or a value does not decode, or its schema cannot be fetched."""


class LimitError(Error):
    """A limit such as `max_bytes` was reached."""


class Note(UserWarning):
    """Says what an answer leaves out, as the command does on stderr."""


def warn(text: str) -> None:
    """Issues a note at the nearest line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, Note, stacklevel=level)
