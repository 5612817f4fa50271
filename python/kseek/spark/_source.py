"""The data source, and its readers."""

from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, ClassVar

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, Filter, InputPartition
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from .._arguments import Argument
from .._connection import Connection, connect
from .._errors import ArgumentError, LogChangedError
from .._result import Result
from . import _filters, _options, _types

RECORDS_PER_TASK = 500_000
MOST_TASKS = 10_000
SOURCES = ("brokers", "cluster", "config", "log_dir")
AFTER_CHANGE = (
    "In Spark, `load` splits the read, so call it again. If the log always changes before the job ends, "
    "copy the topic with `kseek save`, and read the copy with the option `log_dir`"
)


class KseekDataSource(DataSource):
    """The format `kseek`. Spark makes one for each `load()`, and pickles it for every query."""

    connection: ClassVar[Connection | None] = None

    @classmethod
    def name(cls) -> str:
        return "kseek"

    def __init__(self, options: MutableMapping[str, str]) -> None:
        super().__init__(options)
        parsed = _options.parse(options)
        kafka = self._connect(parsed.connect)
        result = (kafka.table if parsed.is_table else kafka.read)(parsed.topics, **parsed.read)
        count, least = (MOST_TASKS, RECORDS_PER_TASK) if parsed.tasks is None else (parsed.tasks, 1)
        self.tasks = result.split(count, min_records=least, compacted=parsed.is_compacted)
        self.columns = pa.RecordBatchReader.from_stream(self.tasks[0]).schema
        self.pushes_filters = parsed.pushes_filters

    def _connect(self, options: dict[str, Any]) -> Connection:
        # A registered connection's login must go to no host that an option names.
        if self.connection is None or options.keys() & SOURCES:
            return connect(**options)
        if options:
            raise ArgumentError(
                f"{', '.join(options)}: options cannot change the registered connection; give this to "
                f"kseek.connect, or name a source with one of {', '.join(SOURCES)}"
            )
        return self.connection

    def schema(self) -> StructType:
        return _types.spark_schema(self.columns)

    def reader(self, schema: StructType) -> DataSourceReader:
        """`schema` is kseek's own, or the one that was given to `spark.read.schema`."""
        reader = FilteringReader if self.pushes_filters else Reader
        return reader(self.tasks, self.columns, schema)


def register(spark: SparkSession, connection: Connection | None = None) -> None:
    """Has this session read with `connection`, unless a read's options name a source.

    The connection reaches the executors in a pickle, which Spark shows in no plan and no log.
    """
    spark.dataSource.register(type(KseekDataSource.__name__, (KseekDataSource,), {"connection": connection}))


class Reader(DataSourceReader):
    def __init__(self, tasks: list[Result], columns: pa.Schema, schema: StructType) -> None:
        self.tasks, self.columns = tasks, columns
        self.target = to_arrow_schema(schema, timezone="UTC")
        names = _types.chosen_columns(columns, schema, is_complete=not tasks[0]._has("columns"))
        self.arguments = [Argument("columns", None, name.encode()) for name in names]
        if reasons := {"key_error", "value_error"}.intersection(columns.names).difference(names):
            # The library adds these where the named columns need them.
            built = pa.RecordBatchReader.from_stream(tasks[0]._with(self.arguments, replacing="columns")).schema
            if needed := ", ".join(f"{it} string" for it in built.names if it in reasons):
                raise ArgumentError(f"schema: some records do not decode, and would look like nulls; add `{needed}`")

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(task) for task in self.tasks]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        # Spark makes up a partition if there is none.
        if partition.value is None:
            return
        task = partition.value._with(self.arguments, replacing="columns")
        try:
            for batch in pa.RecordBatchReader.from_stream(task):
                yield _types.convert(batch, self.target)
        except OSError as error:
            # Arrow's stream carries the class of an error only in its text.
            _, is_changed, message = str(error).partition(f"kseek.{LogChangedError.__name__}: ")
            if not is_changed:
                raise
            # Spark cannot read without tasks.
            message = message.replace(", or read it without splitting it", "")
            raise LogChangedError(f"{message}. {AFTER_CHANGE}") from None

    def __getstate__(self) -> dict[str, object]:
        # Every executor gets this reader, and needs only the task in its own partition.
        return vars(self) | {"tasks": []}


class FilteringReader(Reader):
    """Reads only the records that may pass Spark's filters.

    Spark keeps one reader for all the scans of a DataFrame, which is the last one that it gave
    filters to. A scan with other filters, or with none, would then lose rows. So this is opt-in.
    """

    def pushFilters(self, filters: list[Filter]) -> Iterable[Filter]:
        first = self.tasks[0]
        # A limit counts the records that pass kseek's filters, and flat columns have other names.
        if not (first._has("limit") or first._has("fields")):
            description = None if first._has("raw") else first.describe()
            self.arguments += _filters.arguments(filters, self.columns, description)
            self.tasks = [task for task in self.tasks if _filters.may_match(filters, task.ranges)]
        # Spark tests each row again, so kseek only has to keep every row that passes.
        return filters
