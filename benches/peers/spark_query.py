"""Runs one selective query on each source in one Spark session: BROKER TOPIC JARS RUNS.

For each run but the first of each source, it prints a JSON line with the source, the seconds and the answer.
"""

import json
import os
import sys
import time
from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession, functions

import kseek

TEST = "value.status = 'paid' and value.total_cents > 99000"


def main() -> None:
    broker, topic, jars, runs = sys.argv[1:]
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.master": "local[*]",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraClassPath": jars.replace(",", os.pathsep),
        "spark.sql.python.filterPushdown.enabled": "true",
    }
    spark = SparkSession.builder.config(map=dict(settings)).getOrCreate()
    description = json.dumps(kseek.connect(broker).read(topic).describe())

    def ours(**options: str) -> DataFrame:
        options |= {"brokers": broker, "push_filters": "true", "columns": "value.status,value.total_cents"}
        return spark.read.format("kseek").options(**options).load(topic)

    def theirs() -> DataFrame:
        options = {"kafka.bootstrap.servers": broker, "subscribe": topic, "kafka.max.poll.records": "10000"}
        text = spark.read.format("kafka").options(**options).load().select(functions.col("value").cast("string"))
        return text.select(functions.from_json("value", "status string, total_cents long").alias("value"))

    sources: dict[str, Callable[[], DataFrame]] = {
        "described": lambda: ours(description=description),
        "first pass": ours,
        "kafka": theirs,
    }
    for run in range(int(runs) + 1):
        for name, load in sources.items():
            start = time.perf_counter()
            [answer] = load().where(TEST).selectExpr("count(*)", "sum(value.total_cents)").collect()
            if run > 0:
                print(json.dumps([name, time.perf_counter() - start, list(answer)]))
    spark.stop()


if __name__ == "__main__":
    main()
