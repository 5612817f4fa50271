"""The records of `read` or `table`."""

import copy
import json
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Self

from . import _kseek
from ._arguments import Argument
from ._errors import ArgumentError
from ._per_process import PerProcess
from ._record import Record
from ._source import Source


class Range(NamedTuple):
    """Some offsets of one partition. The start is included, and the end is not."""

    topic: str
    partition: int
    start: int
    end: int


class Result:
    """Records between fixed ends, which are read from the source each time that they are used.

    Iterate over it for `Record`s, or give it to DuckDB, Polars, pandas or pyarrow as a table. A
    pickle holds the arguments, the ends and the types, and no record.
    """

    ranges: list[Range]
    """The offsets that it covered when it was made."""

    def __init__(self, source: Source, topics: str, arguments: Sequence[Argument], description: str | None) -> None:
        self._source, self._topics, self._description = source, topics, description
        self._native: PerProcess[_kseek.Search] = PerProcess()
        search = self._native.get(lambda: source.search(topics, arguments))
        self.ranges = [Range(*it) for it in search.fix_ends()]
        self._has_given_description = description is not None
        # A task has none, since its own text says which records it has.
        self._snapshot = search.snapshot()
        self._arguments = [self._with_group_fixed(argument) for argument in arguments]

    def __iter__(self) -> Iterator[Record]:
        return self._search().read()

    def count(self) -> int:
        """Counts the records, which is much faster than iterating over them."""
        return self._search().count()

    def describe(self) -> dict[str, Any]:
        """The formats, fields and types of the records, as `kseek describe --json` prints them.

        Only the first call reads the records, and the columns' types come from that same pass. Give
        the result to a later `read` as its `description` to spare it the pass.
        """
        description: dict[str, Any] = json.loads(self._described())
        return description

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream of Arrow record batches. Its types are kseek's, whatever schema is requested."""
        return self._search().stream(self._types(), self._has_given_description, is_foreground())

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        """`pandas.DataFrame` tries this first. Without it, the columns would be a `Record`'s inner fields."""
        raise TypeError("a kseek.Result is no array; use pandas.DataFrame.from_arrow(result) or list(result)")

    def split(self, tasks: int, *, min_records: int = 1, compacted: bool = False) -> list[Self]:
        """Cuts the records into at most this many results of like size, for other processes to read.

        They all have the same columns. Each gives the same records every time, or else raises
        `LogChangedError`. A table, or a result with a limit, stays in one piece. There are fewer
        results if each would otherwise read fewer than `min_records`.

        The records of a compacted log have to be counted first. That happens by itself if kseek has
        seen that the log is compacted, and always with `compacted`.
        """
        if tasks < 1:
            raise ArgumentError("tasks: expected 1 or more")
        self._types()
        search, template, parts = self._search(), self._without_ends(), []
        for task, ranges in search.split(tasks, max(min_records, 1), compacted):
            part = template._with([Argument("task", None, task.encode())])
            part.ranges = [Range(*it) for it in ranges]
            parts.append(part)
        has_own_types = not (self._has("raw") or self._has_given_description)
        if has_own_types and search.is_exceeded_by([it for part in parts for it in part.ranges]):
            # Compaction has made the tasks take in newer records. A pass that starts now sees them all.
            description = (parts[0] if len(parts) == 1 else template)._search().describe()
            for part in parts:
                part._description = description
        return parts

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_snapshot": self._latest_snapshot()}

    def __repr__(self) -> str:
        offsets = sum(it.end - it.start for it in self.ranges)
        return f"<kseek.Result of {self._topics!r}: {offsets} offsets in {len(self.ranges)} partitions>"

    def _with(self, arguments: Sequence[Argument], replacing: str | None = None) -> Self:
        """The same ends and types, with more arguments, and without the earlier ones of one name."""
        result = copy.copy(self)
        result._arguments = [*(it for it in self._arguments if it.name != replacing), *arguments]
        result._native = PerProcess()
        return result

    def _without_ends(self) -> Self:
        result = self._with([])
        result._snapshot = None
        return result

    def _latest_snapshot(self) -> str | None:
        """The ends and the topics' ids, and what the first read found if it has finished."""
        search = self._native.latest()
        return search.snapshot() if search and self._snapshot else self._snapshot

    def _has(self, name: str) -> bool:
        return any(it.name == name and it.value.lower() != b"false" for it in self._arguments)

    def _search(self) -> _kseek.Search:
        def open_again() -> _kseek.Search:
            search = self._source.search(self._topics, self._arguments)
            if snapshot := self._latest_snapshot():
                search.restore(snapshot)
            return search

        return self._native.get(open_again)

    def _described(self) -> str:
        if self._description is None:
            self._description = self._search().describe()
        return self._description

    def _types(self) -> str | None:
        return None if self._has("raw") else self._described()

    def _with_group_fixed(self, argument: Argument) -> Argument:
        """Replaces a consumer group by the offsets that it has now, since it may move on."""
        if argument.name not in ("start", "end") or not argument.value.startswith(b"group:"):
            return argument
        offsets = " ".join(f"{it.topic}:{it.partition}:{getattr(it, argument.name)}" for it in self.ranges)
        return argument._replace(value=offsets.encode())


def is_foreground() -> bool:
    """Whether Ctrl-C is meant to end what this thread is doing.

    That is so on the main thread, and on a thread that Python did not start, such as DuckDB's.
    """
    background = {it.ident for it in threading.enumerate() if it is not threading.main_thread()}
    return signal.getsignal(signal.SIGINT) is signal.default_int_handler and threading.get_ident() not in background
