"""Finding the centre by mDNS.

Anyone on the network can answer, so an answer is only an address to try. The handshake with the centre's
pinned key decides whether it is trusted.
"""

import hashlib
import ipaddress

from node.link.address import split_address

SERVICE = "_roomprint._tcp.local."
MAX_ADDRESSES = 8


def service_name(centre_key: str) -> str:
    """What the centre with this public key calls itself. Sites that share a network do not collide."""
    return f"centre-{hashlib.sha256(centre_key.encode()).hexdigest()[:16]}.{SERVICE}"


def is_loopback(address: str) -> bool:
    """address: tcp://HOST:PORT."""
    host = split_address(address)[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", "lo")


def find_centre(centre_key: str, timeout_s: float = 2.0) -> list[str]:
    """The addresses that are advertised for a centre's public key; none if there is no network yet."""
    from zeroconf import IPVersion, Zeroconf

    try:
        with Zeroconf(ip_version=IPVersion.V4Only) as zeroconf:
            found = zeroconf.get_service_info(SERVICE, service_name(centre_key), int(1000 * timeout_s))
    except (OSError, RuntimeError):
        return []
    if found is None or not found.port:
        return []
    hosts = found.parsed_addresses(IPVersion.V4Only)
    return [f"tcp://{host}:{found.port}" for host in hosts[:MAX_ADDRESSES]]
