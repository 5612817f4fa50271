"""The examples in docs/python.md run. Those for Spark are in test_spark.py."""

import kseek
from support import examples


def test_the_examples_run(broker, orders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = examples(broker, is_spark=False)
    assert len(blocks) == 3
    names = {}
    for block in blocks:
        exec(block, names)
    assert isinstance(names["orders"], kseek.Result)
    assert names["total"] == sum(it["amount"] for it in orders.values)
