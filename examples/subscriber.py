"""Prints where the talker is, from a centre's PUB socket: `python examples/subscriber.py [ADDRESS]`."""

import sys

import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.subscribe("")
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:7421")
while True:
    position = socket.recv_json()
    if position["active"]:
        print({key: position[key] for key in ("x", "y", "z", "azimuth") if key in position}, flush=True)
