"""A node written from docs/protocol.md alone, with pyzmq and msgpack and nothing of roomprint.

    roomprint enrol site node1 -o node1.toml --address tcp://127.0.0.1:7420
    roomprint fusion site --model room.npz &
    python examples/custom_node.py node1.toml --tdoa-us 200 --seconds 5

It has no microphones. It sends the steps of an ideal talker whose sound reaches the second microphone
`--tdoa-us` microseconds after the first. A real node computes them from its audio, and reconnects.
"""

import argparse
import cmath
import math
import struct
import sys
import time
import tomllib

import msgpack
import zmq

STEP_S = 0.032
FREQUENCIES = [31.25 * k for k in range(5, 225)]
WINDOW = 30
SILENCE_S = 3.0


class Link:
    def __init__(self, config):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.curve_publickey = config["public_key"].encode()
        self.socket.curve_secretkey = config["secret_key"].encode()
        self.socket.curve_serverkey = config["centre_key"].encode()
        self.socket.linger = 500
        self.socket.connect(config["address"])
        self.seq = 0
        self.unacknowledged = {}  # when each was sent, by seq
        self.heard = time.monotonic()
        self.round_trip = math.inf
        self.offset = 0.0  # the centre's clock minus ours

    def send(self, kind, **fields):
        self.unacknowledged[self.seq] = time.monotonic()
        self.socket.send(msgpack.packb({"type": kind, "seq": self.seq, **fields}))
        self.seq += 1

    def receive(self, timeout_s):
        """Handles at most one message. Slices and orders to collect a take are optional, and ignored."""
        if time.monotonic() - self.heard > SILENCE_S:
            sys.exit("the centre does not answer: is it running, and is this node enrolled?")
        if not self.socket.poll(max(0, math.ceil(1000 * timeout_s))):
            return
        message, now = msgpack.unpackb(self.socket.recv()), time.monotonic()
        if message["type"] == "refusal":
            sys.exit(f"the centre refused: {message['reason']}")
        if message["type"] in ("welcome", "ack"):
            sent = self.unacknowledged[message["seq"]]
            self.unacknowledged = {k: t for k, t in self.unacknowledged.items() if k > message["seq"]}
            self.heard = now
            if now - sent < self.round_trip:  # the quickest reply says most about the clock
                self.round_trip, self.offset = now - sent, message["clock"] - (sent + now) / 2

    def ask(self, kind, **fields):
        self.send(kind, **fields)
        while self.unacknowledged:
            self.receive(0.1)

    def clock(self):
        return time.monotonic() + self.offset


def ideal_step(tdoa_s):
    """Every bin has weight 1, and the phase of a pure delay."""
    cross = [cmath.exp(-2j * math.pi * frequency * tdoa_s) for frequency in FREQUENCIES]
    return {
        "cross": b"".join(struct.pack("<2e", value.real, value.imag) for value in cross),
        "weight": struct.pack("<e", 1.0) * len(FREQUENCIES),
        "tdoa_s": tdoa_s,
        "speech": 1.0,
        "level_db": -30.0,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", type=argparse.FileType("rb"), metavar="NODE.toml")
    parser.add_argument("--tdoa-us", type=float, default=0.0)
    parser.add_argument("--seconds", type=float, default=5.0)
    arguments = parser.parse_args()

    link = Link(tomllib.load(arguments.config))
    link.ask("hello", protocol=1)
    for _ in range(8):
        link.ask("ping")
    step = ideal_step(arguments.tdoa_us / 1e6)
    first = math.ceil(link.clock() / STEP_S)
    for index in range(first, first + round(arguments.seconds / STEP_S)):
        while (left_s := (index + 1) * STEP_S - link.clock()) > 0:
            link.receive(left_s)
        if len(link.unacknowledged) < WINDOW:
            link.send("step", index=index, **step)
    link.send("bye")
    link.socket.close()
    zmq.Context.instance().term()


if __name__ == "__main__":
    main()
