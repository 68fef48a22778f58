"""ZeroMQ sockets as both ends of the link set them up."""

import zmq

from node.link.address import dialable
from node.link.enrolment import Enrolment
from node.link.messages import MAX_FRAME_BYTES

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]
_POLLIN = int(zmq.POLLIN)


def link_socket(context: Context, kind: int, address: str) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.ipv6 = "[" in address
    socket.maxmsgsize = MAX_FRAME_BYTES
    # TCP's own keepalive finds a dead peer. ZMTP heartbeats abort the process when a queue is full.
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 2
    socket.tcp_keepalive_intvl = 1
    socket.tcp_keepalive_cnt = 2
    socket.tcp_maxrt = 3000
    return socket


def node_socket(context: Context, config: Enrolment, address: str) -> Socket:
    """A DEALER that trusts only the centre's key. The caller connects it."""
    socket = link_socket(context, zmq.DEALER, dialable(address))
    socket.immediate = 1  # nothing is queued for a centre that is not there
    socket.connect_timeout = 1000  # TCP's own retries back off, and would miss a repair by seconds
    socket.curve_publickey = config.public_key.encode()
    socket.curve_secretkey = config.secret_key.encode()
    socket.curve_serverkey = config.centre_key.encode()
    return socket


def readable(socket: Socket) -> bool:
    return bool(int(socket.get(zmq.EVENTS)) & _POLLIN)
