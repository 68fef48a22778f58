"""Addresses of the form tcp://HOST:PORT."""

from urllib.parse import urlsplit

DEFAULT_PORT = 7420
EVERYWHERE = ("*", "0.0.0.0", "::")


def split_address(address: str) -> tuple[str, int]:
    """The host and port. "tcp://" may be left out, and port `*` is 0: any free one. Raises ValueError."""
    try:
        text = address.strip() if "://" in address else f"tcp://{address.strip()}"
        parts = urlsplit(text.removesuffix("*") + "0" if text.endswith(":*") else text)
        if parts.scheme != "tcp" or parts.path not in ("", "/") or parts.username or parts.query:
            raise ValueError
        host = parts.hostname or ""
        if not host.isascii() or not (host == "*" or all(c.isalnum() or c in ".-_:%" for c in host or " ")):
            raise ValueError
        return host, DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        raise ValueError(
            f"{address!r} is no address: give tcp://HOST:PORT, such as tcp://192.168.1.10:{DEFAULT_PORT}"
        ) from None


def join_address(host: str, port: int) -> str:
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"


def dialable(address: str) -> str:
    """The address in full, if a node can connect to it. Raises ValueError."""
    host, port = split_address(address)
    if host in EVERYWHERE or not port:
        raise ValueError(
            f"a node cannot connect to {address!r}: give the centre's own host name or IP, and port"
        )
    return join_address(host, port)
