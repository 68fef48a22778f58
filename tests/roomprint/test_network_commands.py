"""`enrol`, `node`, `fusion` and `replay`, as processes."""

import json
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from fusion.site.folder import Site
from node.config import load_config

ROOMPRINT = [sys.executable, "-m", "roomprint"]


def roomprint(*arguments):
    return subprocess.run([*ROOMPRINT, *map(str, arguments)], capture_output=True, text=True, check=False)


def test_a_node_started_before_its_centre_is_tracked_recorded_and_replayed(small_room, small_model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    site, config, audio = tmp_path / "site", tmp_path / "node.toml", tmp_path / "node.wav"
    walk, rate = soundfile.read(small_room / "walk.wav")
    soundfile.write(audio, np.tile(walk[:, :2], (40, 1)), rate)
    assert roomprint("enrol", site, "node1", "-o", config, "--address", address).returncode == 0

    listing = [sys.executable, "-X", "importtime", "-m", "roomprint", "node", config, "--input", audio]
    flags = ["--model", small_model, "--json", "--record", "--http", "off", "--publish", "off"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        (tmp_path / "node.log").open("w") as node_log,
        subprocess.Popen(listing, stderr=node_log) as node,
        subprocess.Popen([*ROOMPRINT, "fusion", site, *flags], **pipes) as centre,
    ):
        try:
            lines = [centre.stdout.readline() for _ in range(40)]
        finally:
            node.send_signal(signal.SIGINT)
            node.wait()
            centre.terminate()
        lines += centre.stdout.readlines()
        logs = centre.stderr.read() + (tmp_path / "node.log").read_text()

    assert (node.returncode, centre.returncode) == (0, 0), logs
    assert json.loads(lines[0]).keys() >= {"time", "x", "y", "radius95", "active", "nodes", "latency_ms"}
    assert roomprint("replay", site, "--json").stdout == "".join(lines)
    assert "Traceback" not in logs and "node1 has left" in logs
    assert load_config(config).secret_key not in logs and Site(site).keys().secret_key not in logs
    imported = {
        line.split("|")[-1].strip().split(".")[0] for line in logs.splitlines() if "import time" in line
    }
    assert "numpy" in imported and not imported & {"scipy", "fusion", "simnet", "numba", "sounddevice"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["node", "missing.toml", "--input", "a.wav"], "missing.toml"),
        (["node", "a.toml", "--input", "a.wav", "--device", "USB"], "--device"),
        (["revoke", "nowhere", "door"], "not a site"),
    ],
)
def test_a_mistake_is_one_line(arguments, named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = roomprint(*arguments)
    assert result.returncode and named in result.stderr and len(result.stderr.splitlines()) == 1
