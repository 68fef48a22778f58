"""Ending a worker with its parent. It would otherwise work on, and then idle, after that was killed."""

import os
import threading
from functools import cache

import psutil


@cache
def end_with(parent: int) -> None:
    def watch() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    if parent != os.getpid():
        threading.Thread(target=watch, daemon=True).start()
