"""The centre and nodes on real sockets, in one event loop."""

import asyncio
import builtins
import contextlib
import itertools
import json
import os
import shutil
import socket
import sys
import threading
import time
from pathlib import Path

import pytest
import zmq
from msgspec.structs import replace

from fusion.centre import supervision as services
from fusion.centre.control import NoCentre, request
from fusion.centre.hub import StartupError
from fusion.centre.printing import Printer
from fusion.centre.program import Flags, run_centre
from fusion.core.estimate import Estimate
from fusion.model.file import load_model, save_model
from fusion.site.enrolment import enrol, revoke
from fusion.site.folder import Site, new_keys
from fusion.site.models import save_trained
from node.audio.source import Playback
from node.features.tdoa import strongest_delay
from node.link import dialling
from node.link.messages import MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, Hello, encode
from node.link.probe import KeysRefused, Unreachable, probe
from node.link.sockets import node_socket
from node.support.errors import RoomprintError
from tests.fusion.threaded_node import node_in_thread

EXAMPLES = Path(__file__).parents[3] / "examples"
FLAGS = Flags(bind="127.0.0.1:0", publish="127.0.0.1:0", method="mmgp-kf")


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


@contextlib.asynccontextmanager
async def centre(site, model=None, flags=FLAGS, printer=None, **extra):
    hubs = []

    async def reveal(hub):
        hubs.append(hub)

    async with running(
        run_centre(site, flags, model=model, printer=printer, services=extra | {"": reveal})
    ) as task:
        await until(lambda: hubs or task.done())
        yield hubs[0]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site").create()


@pytest.fixture
def node(walk, tmp_path):
    """Enrols a node in a running centre, and plays the walk round and round."""

    def start(hub, name):
        config = enrol(hub.site, name, tmp_path / f"{name}.toml", hub.address)
        m = int(name[-1]) - 1
        source = Playback(itertools.cycle([walk[:, 2 * m : 2 * m + 2]]), time.monotonic())
        return running(node_in_thread(config, source))

    return start


def using(hub, *names):
    """Waits for a new position from just these nodes."""
    before = hub.published
    return until(lambda: hub.published > before and hub.latest.nodes == names)


async def test_revoking_shuts_out_a_node_that_is_connected(site, small_model, node):
    async with centre(site, small_model) as hub, node(hub, "node1"), node(hub, "node2"):
        await using(hub, "node1", "node2")
        revoke(site, "node1")
        await until(lambda: hub.drops["unenrolled"] > 3)
        with hub.ticks() as ticks:
            assert [list((await anext(ticks)).steps) for _ in range(5)] == [["node2"]] * 5


async def test_only_enrolled_keys_and_the_pinned_centre_are_trusted(site, tmp_path):
    async with centre(site) as hub:
        config = enrol(site, "door", tmp_path / "door.toml", hub.address)
        answer = await asyncio.to_thread(probe, config, 30)
        assert answer.name == "door" and abs(answer.clock_offset_s) < 1 and hub.nodes()[0].state == "down"
        public, secret = new_keys()
        with pytest.raises(KeysRefused, match="does not know this node"):
            await asyncio.to_thread(probe, replace(config, public_key=public, secret_key=secret), 1)
        assert hub.drops["unenrolled"] > 0
        with pytest.raises(KeysRefused, match="did not prove"):
            await asyncio.to_thread(probe, replace(config, centre_key=public), 1)
        with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
            plain.linger = 0
            plain.connect(hub.address)
            plain.send(encode(Hello(0, 1)))
            assert not await asyncio.to_thread(plain.poll, 300)
    with pytest.raises(Unreachable):
        probe(config, 0.1)


async def test_bad_frames_and_a_flood_leave_tracking_going(site, small_model, node, tmp_path):
    async with centre(site, small_model) as hub, node(hub, "node1"):
        config = enrol(site, "faulty", tmp_path / "faulty.toml", hub.address)
        with zmq.Context() as context, node_socket(context, config, hub.address) as faulty:
            faulty.connect(hub.address)
            await asyncio.to_thread(faulty.send_multipart, [b"two", b"frames"])
            faulty.send(bytes(MAX_MESSAGE_BYTES + 1))
            await until(lambda: hub.drops["malformed"] == hub.drops["oversize"] == 1)
            before = hub.published
            async with asyncio.timeout(60):
                while hub.published < before + 15 or hub.drops["flood"] < 1000:
                    with contextlib.suppress(zmq.Again):
                        for _ in range(500):
                            faulty.send(b"flood", zmq.NOBLOCK)
                    await asyncio.sleep(0)
            faulty.close(linger=0)
            with node_socket(context, config, hub.address) as huge:
                cuts, counted = huge.get_monitor_socket(zmq.EVENT_DISCONNECTED), hub.drops["oversize"]
                huge.connect(hub.address)
                await asyncio.to_thread(huge.send, bytes(MAX_FRAME_BYTES + 1))
                await until(lambda: cuts.poll(0))
                cuts.close()
            assert hub.drops["oversize"] == counted  # it was cut off unread
            before = hub.published
            await until(lambda: hub.published >= before + 15 and hub.latest.nodes == ("node1",))
            async with asyncio.timeout(60):  # its key is heard again once the flood is paid for
                while True:
                    with contextlib.suppress(Unreachable):
                        assert (await asyncio.to_thread(probe, config, 1)).name == "faulty"
                        break


async def test_a_centre_with_no_model_collects_a_take_and_swaps_models_in(site, model, other_model, node):
    async with centre(site) as hub, node(hub, "node1"):
        await until(lambda: hub.nodes() and hub.nodes()[0].state == "up")
        collector = hub.start_take()
        with pytest.raises(RoomprintError, match="already"):
            hub.start_take()
        await until(lambda: collector.seconds > 1.7)
        capture = (await collector.finish("p01")).captures["node1"]
        assert len(capture.steps) > 50 and capture.spectra.any() and hub.published == 0
        for new in (model, other_model):
            await hub.swap_model(new)
            await until(lambda: hub.nodes()[0].ready)
            await using(hub, "node1")
        assert (await asyncio.to_thread(request, site, "rollback"))["model"] == model.id
        assert load_model(site.model).id == model.id
        save_model(other_model, site.model)
        await until(lambda: hub.model.id == other_model.id)


async def test_a_model_that_cannot_be_saved_or_read_changes_nothing(site, model, other_model):
    save_trained(model, site.model)
    async with centre(site) as hub:
        (site.models / ".current.npz.stuck.partial").mkdir()
        with pytest.raises(RoomprintError, match="cannot write"):
            await hub.swap_model(other_model)
        assert hub.model.id == load_model(site.model).id == model.id
        site.model.write_bytes(b"damaged")
        await until(lambda: "damaged" in hub.events[-1].message)
        assert hub.model.id == model.id


async def test_settings_are_followed_and_a_bad_file_is_only_reported(site, small_model, node):
    async with centre(site, small_model) as hub, node(hub, "node1"):
        site.settings_file.write_text("[recording]\nmax_mb = 50")
        await until(lambda: hub.settings.recording.max_mb == 50)
        site.settings_file.write_text("[recording]\nmax = 1")
        await until(lambda: any("unknown field `max`" in event.message for event in hub.events))
        await using(hub, "node1")
        assert hub.settings.recording.max_mb == 50


async def test_failing_services_a_failing_tracker_and_a_stuck_reader_do_not_stop_positions(
    site, small_model, node, monkeypatch
):
    monkeypatch.setattr(services, "RETRY_S", (0.01, 0.1))
    starts, (reading, writing) = [], os.pipe()

    async def failing(hub):
        starts.append(hub)
        raise RuntimeError("broken")

    async def lagging(hub):
        with hub.positions(2):
            await asyncio.Event().wait()

    os.set_blocking(writing, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writing, bytes(4096))
    os.set_blocking(writing, True)
    printer = Printer(True, writing)
    try:
        async with (
            centre(site, small_model, printer=printer, a=failing, b=lagging) as hub,
            node(hub, "node1"),
        ):
            await until(lambda: len(starts) > 2 and hub.drops["unprinted"] > 0)
            broken = hub.tracker
            monkeypatch.setattr(broken, "update", lambda steps: 1 / 0)
            await until(lambda: hub.tracker is not broken)
            await using(hub, "node1")
    finally:
        os.close(reading)
        printer.close()
        os.close(writing)


async def test_a_centre_frozen_inside_its_tracker_prints_no_stale_position(site, small_model, node, tmp_path):
    with (tmp_path / "out").open("wb") as out:
        printer = Printer(True, out.fileno())
        async with centre(site, small_model, printer=printer) as hub, node(hub, "node1"):
            await using(hub, "node1")
            update, naps, latencies = hub.tracker.update, [0.7], []
            hub.tracker.update = lambda steps: time.sleep(naps.pop() if naps else 0) or update(steps)
            hub.listeners.append(lambda tick: latencies.append(tick.latency_ms))
            await until(lambda: not naps)
            await using(hub, "node1")
        printer.close()
    printed = [json.loads(line)["latency_ms"] for line in (tmp_path / "out").read_text().splitlines()]
    assert max(printed) <= 500 < max(latencies)


async def test_what_cannot_start_is_a_clear_error(site, tmp_path):
    async def refusing(hub):
        raise StartupError("the dashboard's port is taken")

    other = Site(tmp_path / "other")
    async with centre(site) as hub:
        for where, flags, named in [
            (other, Flags(bind=hub.address), "already in use.*--bind"),
            (other, Flags(bind="127.0.0.1:0", publish=hub.publish_address), "already in use.*--publish"),
            (other, Flags(bind="udp://x"), "no address"),
            (other, Flags(method="magic"), "no tracker 'magic'"),
            (site, FLAGS, "another centre"),
            (other, FLAGS, "port is taken"),
        ]:
            with pytest.raises(RoomprintError, match=named):
                await run_centre(where, flags, services={"dashboard": refusing})
        assert (await asyncio.to_thread(request, site, "status"))["address"] == hub.address


async def test_the_control_socket_is_private_and_works_in_a_deep_folder(tmp_path):
    site = Site(tmp_path / ("deep" * 30) / "site")

    async def echo(args):
        return args

    async with centre(site) as hub:
        hub.handle("echo", echo)
        assert await asyncio.to_thread(request, site, "echo", {"a": [1]}) == {"a": [1]}
        assert not site.control.stat().st_mode & 0o077
        with pytest.raises(RoomprintError, match="no request 'dance'"):
            await asyncio.to_thread(request, site, "dance")
    with pytest.raises(NoCentre):
        request(site, "status")


async def test_the_example_node_is_tracked_and_the_example_subscriber_hears_it(site, small_model, tmp_path):
    async with centre(site, small_model) as hub:
        enrol(site, "node1", tmp_path / "node1.toml", hub.address)
        arguments = [tmp_path / "node1.toml", "--tdoa-us", "200", "--seconds", "60"]
        sender = await asyncio.create_subprocess_exec(sys.executable, EXAMPLES / "custom_node.py", *arguments)
        reader = await asyncio.create_subprocess_exec(
            sys.executable, EXAMPLES / "subscriber.py", hub.publish_address, stdout=asyncio.subprocess.PIPE
        )
        try:
            assert (await asyncio.wait_for(reader.stdout.readline(), 60)).startswith(b"{'x': ")
            await until(lambda: hub.published > 35)  # beyond the window, so acknowledgements work
        finally:
            for process in (sender, reader):
                process.kill()
                await process.wait()
        step = hub.latest.steps["node1"]
        assert strongest_delay(step.cross[None])[0] == pytest.approx(200e-6, abs=2e-6) == step.tdoa_s
        assert not set(hub.drops) - {"late", "stale"}


async def test_what_is_learned_from_a_model_on_trial_leaves_the_sites_own(site, small_model, other_model):
    save_trained(other_model, site.model)
    own = site.model.read_bytes()
    async with centre(site, small_model) as hub:
        trial = hub.model
        for _ in range(3):
            await hub.swap_model(trial, "learned")
        assert hub.model is trial and site.model.read_bytes() == own
        await hub.rollback()
        assert hub.model.id == other_model.id
        await hub.swap_model(trial, origin="calibrated")
        assert (await asyncio.to_thread(request, site, "rollback", {"to": other_model.id}))[
            "model"
        ] == other_model.id
        assert [one.id for one in hub.models.history()] == [other_model.id, trial.id]


async def test_a_deleted_site_revokes_nobody_and_is_reported(site, small_model, node, tmp_path):
    async with centre(site, small_model) as hub, node(hub, "node1"):
        await using(hub, "node1")
        shutil.copytree(site.path, tmp_path / "backup", ignore=shutil.ignore_patterns("*.sock"))
        shutil.rmtree(site.path)
        await until(lambda: any("is gone" in event.message for event in hub.events))
        await using(hub, "node1")
        (tmp_path / "backup").rename(site.path)
        await until(lambda: any("is back" in event.message for event in hub.events))
        assert not any(event.kind == "node-revoked" for event in hub.events)


async def test_a_name_lookup_that_hangs_does_not_keep_a_node_from_a_centre_that_mdns_found(
    site, walk, tmp_path, monkeypatch
):
    released, dialled, connect = threading.Event(), [], zmq.Socket.connect

    def record(self, address):
        if address.startswith("tcp"):
            dialled.append(address)
            assert "invalid" not in address
        return connect(self, address)

    async with centre(site) as hub:

        def found(key):
            return [hub.address]

        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: released.wait() and [])
        monkeypatch.setattr(dialling, "find_centre", found)
        monkeypatch.setattr(zmq.Socket, "connect", record)
        monkeypatch.setattr("node.link.session.SILENCE_S", 0.5)
        config = replace(enrol(site, "node1", tmp_path / "n.toml", "centre.invalid"), discover=True)
        async with running(
            node_in_thread(config, Playback(itertools.cycle([walk[:, :2]]), time.monotonic()))
        ):
            await until(lambda: hub.nodes() and hub.nodes()[0].state == "up")
        with pytest.raises(Unreachable, match="cannot be looked up"):
            probe(config, 0.05)
        released.set()
        assert set(dialled) == {hub.address}


async def test_a_centre_is_reached_by_its_name(site, tmp_path):
    async with centre(site) as hub:
        config = enrol(site, "door", tmp_path / "n.toml", hub.address.replace("127.0.0.1", "localhost"))
        assert (await asyncio.to_thread(probe, config, 30)).name == "door"


class Brittle:
    """Someone's tracker, which lasts five steps."""

    def __init__(self, model):
        self.answers = [Estimate(model.features.known[0], 1.0)] * 5

    def update(self, steps):
        return self.answers.pop()


async def test_someones_tracker_runs_live_and_its_failure_ends_no_service(
    site, small_model, node, monkeypatch
):
    monkeypatch.setattr(builtins, "Brittle", Brittle, raising=False)
    flags = Flags(bind=FLAGS.bind, method="builtins:Brittle")
    async with centre(site, small_model, flags) as hub, node(hub, "node1"):
        await until(lambda: hub.published > 5)
        failures = [event.message for event in hub.events if event.kind == "tracker"]
        assert "the tracker builtins:Brittle raised IndexError" in failures[0]
        assert not [event for event in hub.events if event.kind == "service"]
        assert (await asyncio.to_thread(request, site, "status"))["method"] == "builtins:Brittle"
