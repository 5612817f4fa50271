"""The keyword arguments. Each is the command's flag of that name, unless a comment says more."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from os import PathLike
from typing import Any, Literal, TypedDict
from uuid import UUID

Path = str | PathLike[str]
Paths = Path | Iterable[Path]
Texts = str | Iterable[str]
Size = int | str
# A number is in seconds.
Duration = timedelta | float | str
# A `timedelta` is that long ago. A `datetime` with no zone is local time, unless `utc` is set.
Time = datetime | date | timedelta | float | str
# A mapping has an offset for each partition, and selects those partitions.
Offsets = int | str | Mapping[int, int | str]
# A mapping or a list is compared by meaning. Bytes are the stored ones.
Key = str | bytes | int | float | Decimal | UUID | Mapping[str, Any] | list[Any]


class SourceOptions(TypedDict, total=False):
    """Where to read, and as whom."""

    cluster: str
    # A file of client properties, or the properties themselves as with `-X`.
    config: Path | Mapping[str, str | int | bool]
    log_dir: Paths
    map_broker: Mapping[str, str]
    via_bootstrap: bool
    socks5: str
    trust_time_lookup: bool
    timeout: Duration
    max_rate: Size
    max_reply_size: Size


class ConnectOptions(SourceOptions, total=False):
    """The arguments of `connect`."""

    schema_registry: str
    schema_registry_user: str
    schema_registry_token: str
    schema_registry_ca: Path
    schema_registry_cert: Path
    schema_registry_key: Path


class SearchOptions(TypedDict, total=False):
    """The arguments that `get`, `read` and `table` share."""

    partitions: int | str | Iterable[int]
    # These two are `--from` and `--to`.
    start: Offsets
    end: Offsets
    since: Time
    until: Time
    utc: bool
    lateness: Duration
    isolation_level: Literal["read_committed", "read_uncommitted"]
    no_time_lookup: bool
    lenient: bool
    strict: bool
    partitioner: Literal["murmur2", "crc32", "fnv1a"]

    key_prefix: str | bytes
    # A value of `None` asks only for the header to be there.
    header: Texts | Mapping[str, str | int | None]
    contains: Texts | bytes
    word: Texts
    regex: Texts
    where: Texts | Mapping[str, object]
    key_where: Texts | Mapping[str, object]
    filter: Texts
    undecodable: bool

    # Leaves keys and values as bytes. Filters still decode them.
    raw: bool
    key_format: str
    value_format: str
    header_format: Mapping[str, str]
    charset: str
    key_window: Literal["time", "session", "changelog"]
    framing: Literal["bare", "registry", "apicurio", "glue", "delimited"]
    avro_schema: Paths
    proto: Paths
    proto_path: Paths
    message: str
    schema_id: int | str | Iterable[int]
    key_avro_schema: Paths
    key_proto: Paths
    key_message: str
    key_schema_id: int | str | Iterable[int]

    index_dir: Path
    no_index: bool
    max_bytes: Size
    max_batch_size: Size
    fetch_size: Size
    memory: Size
    threads: int


class GetOptions(SearchOptions, total=False):
    """The arguments of `get`."""

    order_by: str
    wait: Duration


class GetManyOptions(GetOptions, total=False):
    """The arguments of `get_many`."""

    limit: int
    per_partition: bool


class ResultOptions(SearchOptions, total=False):
    """The arguments that `read` and `table` share."""

    key: Key
    limit: int
    per_partition: bool
    # Flat columns, in place of the usual ones.
    fields: Texts
    # Only these of the usual columns. `value.city` is one field of the value.
    columns: Texts
    # What `Result.describe` returned, or a file of `kseek describe --json`.
    description: Path | Mapping[str, Any]


class ReadOptions(ResultOptions, total=False):
    """The arguments of `read`."""

    reverse: bool


class TableOptions(ResultOptions, total=False):
    """The arguments of `table`."""

    deleted: bool
