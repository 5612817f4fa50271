"""Makes Spark find the format `kseek` by itself. It imports this package because of its name."""

from contextlib import suppress

# Without pyarrow, or before Spark 4.1, there is no such format, but all others must go on working.
with suppress(ImportError):
    from kseek.spark import KseekDataSource as DefaultSource

__all__ = ["DefaultSource"]
