"""One centre with up to 64 nodes: the cost of a step, how it grows, and real time on one core."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import zmq

from fusion.centre.machine import Centre
from fusion.centre.tracking import Tracking
from fusion.model import Model
from fusion.model_file import save_model
from node.config import load_config
from node.link.messages import StepMessage
from node.link.sockets import Context, node_socket, readable
from node.step import STEP_S
from simnet.figure import Figure, Options
from simnet.network.canned import CannedNode, canned_steps
from simnet.network.live import LiveNetwork
from simnet.network.settings import CENTRE
from simnet.runs.experiment import Experiment
from simnet.scenario import Calibration, Placement, Scenario, Talker

WARM_UP_STEPS = 32
STEP_TARGET_MS = 16
LINEAR = 1.25  # the most that a node may cost in the largest network, relative to the smallest
Canned = dict[str, list[StepMessage]]


def _step_costs_ms(model: Model, method: str, canned: Canned, n_steps: int) -> list[float]:
    """The processor time of all that the centre does in a step: decoding, checking, aligning, tracking."""
    centre = Centre({name: name for name in canned}, 0.0)
    centre.use(0.0, Tracking(model, method))
    nodes = {name: CannedNode(steps) for name, steps in canned.items()}
    costs = []
    for k in range(WARM_UP_STEPS + n_steps):
        now = (k + 10.1) * STEP_S
        sent = [(name, data) for name, node in nodes.items() for data in node.advance(now)]
        began = time.thread_time()
        ticks = []
        for name, data in sent:  # the worst case: the centre wakes for every message
            centre.receive(now, name, name.encode(), data)
            ticks += centre.advance(now)
            _ = centre.wake_at
        costs.append(1000 * (time.thread_time() - began))
        if k >= WARM_UP_STEPS and [len(tick.nodes) for tick in ticks] != [len(nodes)]:
            raise RuntimeError(f"{method} did not track step {k} with all {len(nodes)} nodes")
        for route, data in centre.outgoing():
            nodes[route.decode()].receive(now, data)
    return costs[WARM_UP_STEPS:]


def _load(network: LiveNetwork, canned: Canned, seconds: float) -> None:
    """Each node has its own encrypted connection, straight to the centre."""
    context: Context = zmq.Context()
    address = f"tcp://127.0.0.1:{network.port}"
    try:
        links = []
        for name, steps in canned.items():
            socket = node_socket(context, load_config(network.config(name)), address)
            socket.connect(address)
            links.append((socket, CannedNode(steps)))
        poller = zmq.Poller()
        for socket, _ in links:
            poller.register(socket, zmq.POLLIN)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for socket, node in links:
                while readable(socket):
                    node.receive(time.monotonic(), socket.recv())
                with contextlib.suppress(zmq.Again):
                    for data in node.advance(time.monotonic()):
                        socket.send(data, zmq.NOBLOCK)
            poller.poll(2)
    finally:
        context.destroy(linger=0)


def _over_sockets(model: Model, method: str, canned: Canned, seconds: float) -> Iterator[Figure]:
    title = f"{method}, {len(canned)} connections"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_model(model, folder / "model.npz")
        inputs = dict.fromkeys(canned, Path())
        arguments = ["--method", method]
        with LiveNetwork(folder, folder / "model.npz", inputs, fusion_args=arguments, play=False) as network:
            centre = psutil.Process(network.processes[CENTRE].pid)
            if not psutil.MACOS:
                for thread in centre.threads():
                    psutil.Process(thread.id).cpu_affinity(centre.cpu_affinity()[-1:])
            joining_s, began = 3.0, time.time()
            centre.cpu_percent()
            _load(network, canned, joining_s + seconds + 0.5)
            share = centre.cpu_percent()
    lines = [line for line in network.positions if 0 <= line["time"] - began - joining_s < seconds]
    whole = sum(len(line["nodes"]) == len(canned) for line in lines) / round(seconds / STEP_S)
    yield Figure(f"{title}: steps that used all nodes", 100 * whole, "%", at_least=99)
    yield Figure(f"{title}: share of one core", share, "%", at_most=100)
    if lines:
        yield Figure(f"{title}: latency, p99", np.percentile([x["latency_ms"] for x in lines], 99), "ms")


def run(options: Options) -> Iterator[Figure]:
    counts = (4, 8) if options.quick else (16, 32, 64)
    means: dict[str, list[float]] = {}
    for count in counts:
        experiment = Experiment.of(
            Scenario(
                seed=options.seed,
                placement=Placement(count=count),
                calibration=Calibration(unlabelled=0 if options.quick else 100),
                talker=Talker(shape="wander", seconds=3 if options.quick else 8),
            )
        )
        model = experiment.model
        canned = {name: canned_steps(model, name, experiment.audio(name)) for name in experiment.names}
        for role, method in (("hybrid-ekf", "hybrid-ekf"), ("default", model.report.tracker)):
            costs = _step_costs_ms(model, method, canned, 100 if options.quick else 1000)
            means.setdefault(role, []).append(float(np.mean(costs)))
            title = f"{role if role == method else f'{role} ({method})'}, {count} nodes"
            yield Figure(f"{title}: a step, mean", means[role][-1], "ms")
            yield Figure(f"{title}: a step, p99", np.percentile(costs, 99), "ms", at_most=STEP_TARGET_MS)
    for role, costs in means.items():
        ratio = (costs[-1] / counts[-1]) / (costs[0] / counts[0])
        yield Figure(
            f"{role}: cost per node at {counts[-1]}, over that at {counts[0]}", ratio, "×", at_most=LINEAR
        )
    for method in dict.fromkeys(("hybrid-ekf", model.report.tracker)):
        yield from _over_sockets(model, method, canned, 3.2 if options.quick else 16)
