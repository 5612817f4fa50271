"""Calls leave the interpreter to other threads, and end on Ctrl-C."""

import json
import signal
import socket
import subprocess
import sys
import threading

import pytest

import kseek
from support import PATIENCE

# At this rate, reading the topic would take more than an hour.
PROGRAM = """
import os, signal, sys, threading, time, kseek
{imports}
address, topic, silent = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)
slow = kseek.connect(address, max_rate=1000)
raw, typed = slow.read(topic, raw=True), slow.read(topic)

def interrupt():
    # This thread can run only if the call has released the interpreter lock.
    time.sleep(0.7)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=interrupt).start()
try:
    try:
        {call}
    finally:
        # A reader may raise its own error first. A pending interrupt is raised here.
        time.sleep(0.01)
except BaseException as error:
    # If DuckDB sees the signal first, it raises this in place of Python's exception.
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        error = KeyboardInterrupt()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    print(type(error).__name__)
print(kseek.connect(address).get(topic, "k49").offset)
"""

CALLS = {
    "connect": ("", "kseek.connect(silent, timeout='1h')"),
    "get": ("", "slow.get(topic, 'other')"),
    "wait": ("", "kseek.connect(address).get(topic, 'other', wait='1h')"),
    "registry": ("", "kseek.connect(address, schema_registry='http://' + silent, timeout='1h').get(topic, 'k0')"),
    "iterate": ("", "list(raw)"),
    "first pass": ("", "typed.__arrow_c_stream__()"),
    "duckdb": (
        "import duckdb, pyarrow.dataset",
        "duckdb.connect(config={'threads': 4}).sql('select max(value) from raw').fetchall()",
    ),
    "polars": ("import polars", "polars.DataFrame(raw)"),
    "another thread": (
        "import pyarrow",
        "stream = pyarrow.RecordBatchReader.from_stream(raw); reader = threading.Thread(target=stream.read_all); reader.start(); reader.join()",
    ),
}


@pytest.fixture(scope="module")
def large_topic(broker):
    return broker.topic_of(*[b"\0\0\0\0\1" + bytes(100_000)] * 50)


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_ends_a_call(broker, large_topic, name):
    imports, call = CALLS[name]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        arguments = [broker.address, large_topic, f"127.0.0.1:{silent.getsockname()[1]}"]
        program = [sys.executable, "-c", PROGRAM.format(imports=imports, call=call), *arguments]
        output = subprocess.run(program, stdout=subprocess.PIPE, text=True, timeout=PATIENCE, check=True).stdout
    assert output.split() == ["KeyboardInterrupt", "49"]


def test_a_result_can_be_read_after_an_interrupt(broker):
    topic = broker.topic_of(*[json.dumps({"text": "x" * 50_000})] * 20)
    result = kseek.connect(broker.address, max_rate="500kB").read(topic)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
            while True:
                result.count()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert result.count() == 20
