"""Keeps connections out of pickles and out of forked children."""

import os
from collections.abc import Callable
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """Holds a value that each process makes for itself."""

    def __init__(self) -> None:
        self._held: tuple[int, T] | None = None

    def get(self, make: Callable[[], T]) -> T:
        # There is no lock, which a child could inherit while it is held. At worst, two threads each
        # make a value.
        held = self._held
        if held is None or held[0] != os.getpid():
            held = self._held = os.getpid(), make()
        return held[1]

    def latest(self) -> T | None:
        """This process's value, or else the one that it has inherited."""
        return self._held[1] if self._held else None

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()
