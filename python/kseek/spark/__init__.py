"""`spark.read.format("kseek")`, on PySpark's data source API.

`load()` fixes the ends, the schema and the tasks on the driver, once. With a given schema, the
first action does. Every query of that DataFrame then reads the same records.
"""

from ._source import KseekDataSource, register

__all__ = ["KseekDataSource", "register"]
