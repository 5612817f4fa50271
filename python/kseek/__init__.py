"""Finds records in Kafka, exactly and fast, and reads a topic as a typed table.

kafka = kseek.connect("localhost:9092")
kafka.get("orders", "order_10086").value
polars.DataFrame(kafka.read("orders", since="1d", where={"/status": "paid"}))
"""

from ._connection import Connection, connect
from ._errors import (
    AccessError,
    ArgumentError,
    CorruptError,
    DecodeError,
    Error,
    LimitError,
    LogChangedError,
    NetworkError,
    Note,
    UncertainError,
    UnknownNameError,
)
from ._kseek import VERSION
from ._record import Record
from ._result import Range, Result

__version__ = VERSION
__all__ = [
    "AccessError",
    "ArgumentError",
    "Connection",
    "CorruptError",
    "DecodeError",
    "Error",
    "LimitError",
    "LogChangedError",
    "NetworkError",
    "Note",
    "Range",
    "Record",
    "Result",
    "UncertainError",
    "UnknownNameError",
    "connect",
]

# Tracebacks and pickles then have the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
