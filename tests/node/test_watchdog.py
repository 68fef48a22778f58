import math
import socket
import tempfile

import pytest

from node.support.watchdog import Watchdog


def test_systemd_hears_ready_and_then_four_beats_in_each_timeout(monkeypatch):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{folder}/notify")
        systemd.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")
        monkeypatch.setenv("WATCHDOG_USEC", "4000000")
        watchdog = Watchdog()
        for now in (0.0, 0.5, 1.0, 1.5):
            watchdog.beat(now)
        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        with pytest.raises(BlockingIOError):
            systemd.recv(100)


def test_outside_systemd_no_beat_is_ever_due(monkeypatch):
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    monkeypatch.setenv("WATCHDOG_USEC", "20000")
    assert Watchdog().wake_at == math.inf
