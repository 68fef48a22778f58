"""A scenario made audible: takes, the calibration set, and walks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from node.arrays import Bools, Floats
from simnet.acoustics import paths, plan, sounds
from simnet.acoustics.convolve import add_moving, convolve
from simnet.acoustics.decay import cut_rumble
from simnet.acoustics.enclosure import OMNI, build_enclosure
from simnet.acoustics.lattice import LEAD, RATE
from simnet.placement import pair_positions, placed_nodes
from simnet.scenario import Scenario, Talker
from simnet.speech.voices import Voices, split_voices

LEAD_IN = 0.256  # seconds of noise alone at the start of every recording: eight steps
SPEECH_RMS = 0.02  # of full scale, at the average microphone: a talker right beside one does not clip
DIRECTED_SHARE = {"omni": 0.0, "subcardioid": 0.25, "cardioid": 0.5}
TRUTH_INTERVAL = 0.008
UPDATE_METRES = 0.01  # a walker gets new responses this often
UPDATE_RADIANS = 0.1
# Echoes later than this share of T60 are 30 dB down, so they can be renewed less often. They are 3/4 of all.
TAIL_START = 0.5
TAIL_UPDATES = 10
VOICE_SECONDS = 15.0  # a lone talker's voice changes this often, so that a long walk hears all test voices


@dataclass(frozen=True)
class RenderedTake:
    name: str
    audio: Floats  # (n_samples, 2 * n_nodes)
    label: Floats | None  # (3,), as the person who calibrates would write it down
    position: Floats  # (3,), the truth


@dataclass(frozen=True)
class Walk:
    audio: Floats  # (n_samples, 2 * n_nodes)
    times: Floats  # (n,), seconds from the first sample
    positions: Floats  # (n, 3), of whoever has the turn, or had it last
    speaking: Bools  # (n,), false in the lead-in and between turns

    def position(self, times: Floats) -> Floats:
        """The truth at any times: (len(times), 3)."""
        return np.stack([np.interp(times, self.times, axis) for axis in self.positions.T], axis=-1)


class Stage:
    """Renders one scenario. Audio is float32 at 16 kHz, two channels per node, and has its noise."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.nodes = placed_nodes(scenario)
        self.names = [node.name for node in self.nodes]
        self.pairs = pair_positions(self.nodes)
        self.enclosure = build_enclosure(scenario.room)
        self._microphones = self.pairs.reshape(-1, 3)
        self._direct = np.repeat([10 ** (-node.blocked_db / 20) for node in self.nodes], 2)
        self._gains = 10 ** (np.array([node.gain_db for node in self.nodes], np.float32).ravel() / 20)

    @property
    def t60(self) -> float:
        """As measured on the responses."""
        return self.enclosure.t60

    @cached_property
    def training_voices(self) -> Voices:
        return split_voices(self.scenario.speech)[0]

    @cached_property
    def test_voices(self) -> Voices:
        return split_voices(self.scenario.speech)[1]

    def rng(self, purpose: str, index: int = 0) -> np.random.Generator:
        """A random stream of its own for each purpose, so that one draw never shifts another."""
        return np.random.default_rng([self.scenario.seed, index, *purpose.encode()])

    def responses(self, position: Floats, aim: Floats = OMNI) -> Floats:
        """From a position to every microphone: (2 * n_nodes, n_taps)."""
        source = np.asarray(position, dtype=float)
        return self.enclosure.responses(source, self._microphones, aim=aim, direct=self._direct)

    def take(
        self, position: Floats, dry: Floats, rng: np.random.Generator, facing_deg: float | None = None
    ) -> Floats:
        """The lead-in, then `dry` (unit RMS) said at `position`. A directional talker faces at random."""
        facing_deg = self.scenario.talker.facing_deg if facing_deg is None else facing_deg
        facing = rng.uniform(0, 2 * np.pi) if facing_deg is None else np.radians(facing_deg)
        responses = self.responses(position, _aim(self.scenario.talker, facing))
        heard = convolve(_after_lead_in(dry), responses * self._talker_gain)
        return self._record(heard[:, LEAD:], rng)

    def silence(self, seconds: float, rng: np.random.Generator) -> Floats:
        """The room with nobody talking."""
        return self._record(np.zeros((len(self._microphones), round(seconds * RATE)), np.float32), rng)

    def calibration(self) -> Iterator[RenderedTake]:
        """The labelled grid, then the unlabelled takes, in the training voices."""
        settings, region = self.scenario.calibration, self.scenario.region
        for index, label in enumerate(paths.label_grid(self.scenario)):
            rng = self.rng("labelled", index)
            angle, lift = rng.uniform(0, 2 * np.pi), region.height_spread * rng.uniform(-1, 1)
            slip = np.array(
                [settings.label_error * np.cos(angle), settings.label_error * np.sin(angle), lift]
            )
            position = label + slip * plan.is_free(self.scenario.room, (label + slip)[None])
            if settings.signal == "white":
                dry = sounds.white_noise(round(settings.seconds * RATE), rng)
            else:
                dry = self.training_voices.say(settings.seconds, rng)
            yield RenderedTake(f"p{index + 1:02}", self.take(position, dry, rng), label, position)
        yield from self._scattered("u", settings.unlabelled, settings.seconds, self.training_voices)

    def test_takes(self, count: int, seconds: float = 3.0) -> Iterator[RenderedTake]:
        """Speech from random places in the region, in the test voices."""
        return self._scattered("t", count, seconds, self.test_voices)

    def _scattered(self, prefix: str, count: int, seconds: float, voices: Voices) -> Iterator[RenderedTake]:
        for index in range(count):
            rng = self.rng(prefix, index)
            (position,) = paths.random_positions(self.scenario, 1, rng)
            audio = self.take(position, voices.say(seconds, rng), rng)
            yield RenderedTake(f"{prefix}{index + 1:02}", audio, None, position)

    def walk(self, talker: Talker | None = None, *, trial: int = 0, voices: Voices | None = None) -> Walk:
        """The scenario's talkers on their paths, in the test voices. Each trial has other words and noise."""
        scenario = self.scenario if talker is None else replace(self.scenario, talker=talker)
        talkers = (scenario.talker, *scenario.others)
        seconds, rng = paths.walk_seconds(scenario), self.rng("walk", trial)
        motions = [paths.plan_motion(scenario, one, seconds, rng) for one in talkers]
        dry = _converse(scenario, seconds, voices or self.test_voices, rng)
        heard = np.zeros((len(self._microphones), len(_after_lead_in(dry[0]))), dtype=np.float32)
        for one, motion, said in zip(talkers, motions, dry, strict=True):
            self.add_talker(heard, _after_lead_in(said), one, motion)
        audio = self._record(heard[:, LEAD:], rng)
        times = np.arange(0, len(audio) / RATE + TRUTH_INTERVAL, TRUTH_INTERVAL)
        speech = scenario.speech
        turn, into = np.divmod(np.clip(times - LEAD_IN, 0, seconds - 1e-6), _turn_period(scenario))
        everyone = np.array([motion.position(times - LEAD_IN) for motion in motions])
        positions = everyone[turn.astype(int) % len(talkers), np.arange(len(times))]
        return Walk(audio, times, positions, (times >= LEAD_IN) & (into < speech.turn_seconds))

    def add_talker(self, heard: Floats, dry: Floats, talker: Talker, motion: paths.Motion) -> None:
        """Add to `heard`, (n_channels, n_samples), what a moving talker says. `dry` has its lead-in."""
        moved = np.linalg.norm(np.diff(motion.positions, axis=0), axis=1) / UPDATE_METRES
        turned = np.abs(np.diff(motion.facings)) / UPDATE_RADIANS * (talker.directivity != "omni")
        updates = np.append(0, np.cumsum(np.maximum(moved, turned) + np.diff(motion.times)))
        enclosure = self.enclosure
        split = min(
            max(TAIL_START * enclosure.t60 * enclosure.room.sound_speed, enclosure.diagonal), enclosure.reach
        )
        for near, far, every in ((0.0, split, 1), (split, enclosure.reach, TAIL_UPDATES)):

            def responses_at(sample: int, near: float = near, far: float = far) -> Floats:
                time = sample / RATE - LEAD_IN
                source, aim = motion.position(time), _aim(talker, motion.facing(time))
                return enclosure.responses(
                    source, self._microphones, aim=aim, direct=self._direct, near=near, far=far
                )

            times = np.interp(np.arange(0, updates[-1], every), updates, motion.times) + LEAD_IN
            knots = np.unique(np.r_[0, np.minimum(times * RATE, len(dry) - 1).astype(int), len(dry) - 1])
            add_moving(heard, dry * self._talker_gain, knots, responses_at)

    @cached_property
    def _talker_gain(self) -> np.float32:
        """Brings speech from the region to `SPEECH_RMS`. Noise is set against that, wherever one stands."""
        places = paths.random_positions(self.scenario, 8, np.random.default_rng(0))
        aims = [_aim(self.scenario.talker, facing) for facing in np.arange(8) * np.pi / 4]
        energies = [_energy(self.responses(place, aim)) for place, aim in zip(places, aims, strict=True)]
        return np.float32(SPEECH_RMS / np.sqrt(np.mean(energies)))

    @cached_property
    def _noise_responses(self) -> list[Floats | None]:
        """For each point noise, responses of unit energy."""
        found = [n.position and self.responses(np.array(n.position)) for n in self.scenario.noise]
        return [None if each is None else each / np.float32(np.sqrt(_energy(each))) for each in found]

    def _record(self, heard: Floats, rng: np.random.Generator) -> Floats:
        """Add the noises and the microphones' gains: (n_channels, n_samples) to (n_samples, n_channels)."""
        room, n_samples = self.scenario.room, heard.shape[1]
        for noise, responses in zip(self.scenario.noise, self._noise_responses, strict=True):
            level = SPEECH_RMS * 10 ** (-noise.snr_db / 20)
            if responses is None:
                for pair, node in enumerate(self.nodes):
                    first, second = (_noise(noise.file, n_samples, rng) * level for _ in range(2))
                    heard[2 * pair : 2 * pair + 2] += sounds.diffuse_pair(
                        first, second, node.spacing, room.sound_speed
                    )
            else:
                build_up = responses.shape[1]
                heard += convolve(_noise(noise.file, build_up + n_samples, rng) * level, responses)[
                    :, build_up:
                ]
        audio = rng.standard_normal(heard.shape[::-1], dtype=np.float32)
        audio *= SPEECH_RMS * 10 ** (-room.snr_db / 20)
        audio += heard.T
        audio *= self._gains
        return audio


def _noise(file: str | None, n_samples: int, rng: np.random.Generator) -> Floats:
    if file is None:
        return sounds.pink_noise(n_samples, rng)
    return sounds.excerpt(sounds.read_sound(Path(file)), n_samples, rng)


def _energy(responses: Floats) -> float:
    return float((cut_rumble(responses) ** 2).sum(axis=1).mean())


def _aim(talker: Talker, facing: float) -> Floats:
    return DIRECTED_SHARE[talker.directivity] * np.array([np.cos(facing), np.sin(facing), 0])


def _after_lead_in(dry: Floats) -> Floats:
    return np.pad(dry.astype(np.float32), (round(LEAD_IN * RATE), LEAD))


def _turn_period(scenario: Scenario) -> float:
    return scenario.speech.turn_seconds + scenario.speech.pause_seconds


def _converse(scenario: Scenario, seconds: float, voices: Voices, rng: np.random.Generator) -> Floats:
    """What each talker says: (n_talkers, n_samples)."""
    dry = np.zeros((1 + len(scenario.others), round(seconds * RATE)), dtype=np.float32)
    first_voice = int(rng.integers(len(voices.talkers)))
    for turn, start in enumerate(np.arange(0, seconds, _turn_period(scenario))):
        voice = turn % len(dry) if scenario.others else int(start / VOICE_SECONDS)
        said = voices.say(scenario.speech.turn_seconds, rng, first_voice + voice)
        slot = dry[turn % len(dry), round(start * RATE) :][: len(said)]
        slot[:] = said[: len(slot)]
    return dry
