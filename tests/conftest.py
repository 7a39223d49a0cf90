import os
import socket
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from denoisenet.cli.main import run

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # the same kernels on every processor
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No test may look a host up."""
    lookup = socket.getaddrinfo

    def local_only(host, *args, **kwargs):
        assert host in (None, "localhost", "127.0.0.1", "::1"), f"went online: {host}"
        return lookup(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and checks its exit status."""

    def call(*arguments, status=0):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return call
