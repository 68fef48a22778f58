"""The node program beside a test's event loop."""

import asyncio
import threading

from node.program import run_node


async def node_in_thread(config, source):
    """Cancelling it stops the node as a signal would."""
    stop = threading.Event()
    thread = threading.Thread(target=run_node, args=(config, source, lambda: not stop.is_set()))
    thread.start()
    try:
        await asyncio.Event().wait()
    finally:
        stop.set()
        await asyncio.to_thread(thread.join)
