"""Multicast stays inside network namespaces that these tests make."""

import asyncio
import json
import os
import shutil
import subprocess
import sys

import pytest

from fusion.centre import advertising
from node.link.discovery import is_loopback

ADVERTISE = """
import asyncio, sys
from fusion.centre import advertising
advertising.RECHECK_S = 0.1
async def main():
    async with advertising.advertised("tcp://*:7001", "our key"):
        async with advertising.advertised("tcp://*:7002", "another key"):
            await asyncio.to_thread(sys.stdin.read)
asyncio.run(main())
"""
FIND = """
import json, sys, time
from node.link.discovery import find_centre
deadline = time.monotonic() + float(sys.argv[2])
while not (found := find_centre(sys.argv[1], 0.5)) and time.monotonic() < deadline:
    pass
print(json.dumps(found))
"""


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


@pytest.fixture
def hosts():
    """Two namespaces joined by a cable: a centre's, with no address yet, and a node's."""
    names = [f"roomprint-{role}-{os.getpid()}" for role in ("centre", "node")]
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode
    ):
        pytest.skip("needs network namespaces: root and iproute2")
    try:
        ip("netns", "add", names[1])
        ip("-n", names[0], "link", "add", "lan", "type", "veth", "peer", "name", "lan", "netns", names[1])
        ip("-n", names[1], "address", "add", "192.0.2.2/24", "dev", "lan")
        for name in names:
            ip("-n", name, "link", "set", "lo", "up")
            ip("-n", name, "link", "set", "lan", "up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def python_on(host, *arguments):
    return ["ip", "netns", "exec", host, sys.executable, *map(str, arguments)]


def test_a_node_finds_its_own_centre_once_that_has_joined_the_network(hosts):
    centre, node = hosts

    def find(key, patience_s):
        return json.loads(subprocess.check_output(python_on(node, "-c", FIND, key, patience_s)))

    with subprocess.Popen(python_on(centre, "-c", ADVERTISE), stdin=subprocess.PIPE):
        assert find("our key", 0) == []
        ip("-n", centre, "address", "add", "192.0.2.1/24", "dev", "lan")
        assert find("our key", 60) == ["tcp://192.0.2.1:7001"]
        assert find("a third key", 0) == []


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.0.1", "localhost", "[::1]"])
async def test_a_centre_on_loopback_announces_nothing(host, monkeypatch):
    started = []

    async def record(*arguments):
        started.append(arguments)

    monkeypatch.setattr(advertising, "_keep_advertising", record)
    async with advertising.advertised(f"tcp://{host}:7420", "key"):
        await asyncio.sleep(0)
    assert not started


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "192.0.2.1", "laptop.local"])
def test_other_hosts_are_not_loopback(host):
    assert not is_loopback(f"tcp://{host}:7420")
