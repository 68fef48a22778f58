"""Choosing where to put the nodes, before buying any."""
