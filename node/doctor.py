"""`roomprint doctor` on a node: its keys, its link, its clock and its microphones."""

import time
from collections.abc import Iterator
from pathlib import Path

from node import checks
from node.audio.capture import LiveSource
from node.audio.health import WINDOW_S, Health, HealthMeter, findings
from node.checks import Check
from node.config import NodeConfig, load_config
from node.link.discovery import find_centre
from node.link.probe import KeysRefused, Probe, probe
from node.sources import live_source
from node.support.errors import RoomprintError

FIRST_REPORT_S = 2.5  # a node that has just started holds the card, but has yet to tell the centre about it


def examine_node(path: Path, device: str | None = None) -> Iterator[Check]:
    """It does not disturb the node if that is running. device: one to try in place of the file's."""
    try:
        config = load_config(path)
    except RoomprintError as error:
        yield checks.failed("keys", error)
        return
    yield from checks.privacy("keys", path)
    address, reply = config.address, None
    try:
        address, reply = _reach(config)
    except RoomprintError as error:
        yield checks.failed("keys" if isinstance(error, KeysRefused) else "link", error)
    else:
        yield from _link_checks(config, address, reply)

    health = reply.health if reply and device is None else None
    description = "The running node has the card; this is its own report."
    if health is None or "no-audio" in health.faults:
        try:
            description, health = _listen(live_source(config, device))
        except RoomprintError as error:
            health = _later_report(config, address) if reply and device is None else None
            if health is None or "no-audio" in health.faults:
                yield checks.failed("device", error)
                return
    yield Check("device", "ok", description)
    yield from checks.audio(health.levels_db, findings(health))


def _reach(config: NodeConfig) -> tuple[str, Probe]:
    try:
        return config.address, probe(config)
    except RoomprintError:
        for address in find_centre(config.centre_key) if config.discover else []:
            try:
                return address, probe(config, address=address)
            except RoomprintError:
                continue
        raise


def _later_report(config: NodeConfig, address: str) -> Health | None:
    time.sleep(FIRST_REPORT_S)
    return probe(config, address=address).health


def _link_checks(config: NodeConfig, address: str, reply: Probe) -> Iterator[Check]:
    found = "" if address == config.address else ", found by mDNS,"
    yield Check("keys", "ok", f"The centre at {address}{found} has the right key, and knows {reply.name}.")
    yield from checks.timing(1000 * reply.clock_offset_s, 1000 * reply.round_trip_s)
    if not reply.model:
        yield Check("model", "warning", "The centre has no model yet.", "Run `roomprint calibrate` there.")
    elif not reply.in_model:
        yield checks.NOT_IN_MODEL
    else:
        yield Check("model", "ok", f"The centre's model, {reply.model}, knows this node.")


def _listen(source: LiveSource) -> tuple[str, Health]:
    meter = HealthMeter()
    try:
        meter.report()
        until = time.monotonic() + WINDOW_S + 0.5
        while (now := time.monotonic()) < until:
            time.sleep(0.1)
            for block in source.read(now):
                meter.time(block)
                meter.push(block.samples)
        return f"{source.description}.", meter.report(overflows=source.overflows)
    finally:
        source.close()
