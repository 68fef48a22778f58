"""The link between a node and the centre: messages, clocks, flow control and sockets."""
