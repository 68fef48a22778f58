import asyncio
import getpass
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import paho.mqtt.client as paho
import pytest

PATIENCE_S = 60


def program(name, package):
    path = shutil.which(name) or shutil.which(name, path=f"/usr/sbin{os.pathsep}/usr/local/sbin")
    if path is None:
        pytest.skip(f"needs {name}: install the package {package}")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def promtool():
    return program("promtool", "prometheus")


@pytest.fixture
def until():
    async def until(condition):
        async with asyncio.timeout(PATIENCE_S):
            while not condition():
                await asyncio.sleep(0.02)

    return until


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    folder = tmp_path_factory.mktemp("tls")
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -out certificate.pem -keyout key.pem"
    )
    subprocess.run([program("openssl", "openssl"), *options.split()], cwd=folder, check=True)
    return folder / "certificate.pem", folder / "key.pem"


class Broker:
    """Mosquitto on loopback, with a password, and with TLS on a second port."""

    def __init__(self, folder, certificate):
        self.settings = {"host": "127.0.0.1", "port": free_port(), "username": "room", "password": "sesame"}
        self.tls_port = free_port()
        self._command = [program("mosquitto", "mosquitto"), "-c", folder / "mosquitto.conf"]
        passwords = folder / "passwords"
        subprocess.run(
            [program("mosquitto_passwd", "mosquitto"), "-b", "-c", passwords, "room", "sesame"], check=True
        )
        self._command[-1].write_text(
            f"user {getpass.getuser()}\npassword_file {passwords}\nset_tcp_nodelay true\n"
            f"listener {self.settings['port']} 127.0.0.1\nlistener {self.tls_port} 127.0.0.1\n"
            f"certfile {certificate[0]}\nkeyfile {certificate[1]}\n"
        )

    def start(self):
        self.process = subprocess.Popen(self._command)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.tls_port)) == 0:
                    return
            time.sleep(0.01)
        pytest.fail("Mosquitto did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def listening(self):
        """The last payload of every topic, kept up to date. The retained ones are there from the start."""
        heard, caught_up = {}, threading.Event()

        def on_message(client, userdata, message):
            if message.topic == "caught-up":
                caught_up.set()
            else:
                heard[message.topic] = message.payload.decode()

        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = on_message
        client.username_pw_set("room", "sesame")
        client.connect("127.0.0.1", self.settings["port"])
        client.subscribe("#")
        client.publish("caught-up")
        client.loop_start()
        try:
            assert caught_up.wait(PATIENCE_S)
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self):
        with self.listening() as heard:
            return dict(heard)


@pytest.fixture
def broker(tmp_path, certificate):
    broker = Broker(tmp_path, certificate)
    broker.start()
    yield broker
    broker.stop()
