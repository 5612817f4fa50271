"""A real broker with topics that other clients have written, and a stand-in for a registry."""

import os
import socket
import subprocess

import pytest

import kseek
import topics
from support import ROOT, Broker, Registry


@pytest.fixture(scope="session", autouse=True)
def no_settings_of_the_user(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("KSEEK_") and "_TEST_" not in name]:
            patch.delenv(name)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("KSEEK_INDEX_DIR", str(tmp_path_factory.mktemp("index")))
        yield


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    script, port = ROOT / "scripts/kafka", two_free_ports()
    nodes = os.environ.get("KAFKA_NODES") or str(tmp_path_factory.mktemp("kafka"))
    environment = {**os.environ, "KAFKA_NODES": nodes, "KAFKA_OWNER": str(os.getpid())}
    subprocess.run([script, "start", "python", str(port)], env=environment, check=True)
    yield Broker(f"127.0.0.1:{port}")
    subprocess.run([script, "remove", "python"], env=environment, check=True)


def two_free_ports():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first:
            port = first.getsockname()[1]
            try:
                socket.create_server(("127.0.0.1", port + 1)).close()
            except OSError:
                continue
            return port


@pytest.fixture
def closed_port():
    """A port that is taken, and at which nothing listens."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken.getsockname()[1]


@pytest.fixture(scope="session")
def registry():
    with Registry() as server:
        yield server


@pytest.fixture(scope="session")
def kafka(broker):
    return kseek.connect(broker.address)


@pytest.fixture(scope="session")
def demo():
    return kseek.connect(log_dir=ROOT / "testdata/demo")


@pytest.fixture(scope="session")
def orders(broker):
    return topics.write_orders(broker)


@pytest.fixture(scope="session")
def payments(broker, registry):
    return topics.write_payments(broker, registry)


@pytest.fixture(scope="session")
def readings(broker, tmp_path_factory):
    return topics.write_readings(broker, tmp_path_factory.mktemp("proto"))
