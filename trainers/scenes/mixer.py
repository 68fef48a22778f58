"""Mixes a scene: up to three talkers and some noises, heard by one pair, with the truth about each step.

Convolution is circular, so a scene may start in the middle of a sound and its echoes at no extra cost.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from node.features.evidence import SOUND_SPEED
from node.features.step import RATE, STEP_S, STEP_SAMPLES
from node.support.arrays import Complexes, Floats, Ints
from trainers.scenes import hardware, noises
from trainers.scenes.corpus import Corpus
from trainers.scenes.noises import log_uniform
from trainers.scenes.rooms import N_PAIRS, N_PATH, N_STILL, PATH_SPACING_M, RoomResponses, random_room

N_STEPS, MAX_TALKERS = 160, 3
N_SAMPLES = N_STEPS * STEP_SAMPLES
TALKER_COUNTS = (0.13, 0.45, 0.31, 0.11)  # the shares of scenes with none, one, two and three
LOUDSPEAKER_SHARE = 0.3  # of scenes with no talker: a calibration take of steady noise
LOUD_NOISE_SHARE = 0.6  # of the noises under speech, those within 16 dB of it
MAX_ROOMS, MAX_NOISES = 900, 3000  # some 5 GB together
_HERTZ = fft.rfftfreq(N_SAMPLES, 1 / RATE).astype(np.float32)
_TIME_S = np.arange(N_SAMPLES, dtype=np.float32) / RATE


@dataclass(frozen=True)
class Scene:
    audio: Floats  # (N_SAMPLES, 2)
    width_m: float
    powers: Floats  # (MAX_TALKERS, N_STEPS): each source's dry power, against its mean while it sounds
    range_differences_m: Floats  # (MAX_TALKERS, N_STEPS)
    noise_differences_m: Floats  # (n_noises, N_STEPS): the same of each noise that has a place
    loudspeaker: bool  # the one source is steady noise, not a talker
    broken: bool  # the pair can tell no delay
    interference: bool  # the wiring or a codec adds the same sound to both channels
    unspoilt: Floats  # the audio before the wiring, the passband and the file did anything to it


def _decibels(level: float) -> float:
    return float(10 ** (level / 20))


def _unit(spectra: Complexes) -> Complexes:
    """Scaled so that the sound has unit power."""
    power = 2 * float(np.vdot(spectra, spectra).real) / (spectra.size / len(_HERTZ)) / N_SAMPLES**2
    return np.asarray(spectra * np.float32((power + 1e-20) ** -0.5))


def _step_powers(dry: Floats) -> Floats:
    return np.asarray(np.square(dry).reshape(N_STEPS, -1).mean(axis=1))


class Mixer:
    """It keeps stocks of rooms and noises, which cost far more to make than to mix."""

    def __init__(self, corpus: Corpus, rng: Generator) -> None:
        self._corpus, self._rng = corpus, rng
        self._rooms = [random_room(rng) for _ in range(60)]
        self._noises = [corpus.noise(N_SAMPLES, rng) for _ in range(300)]
        self._colours = [noises.colour(len(_HERTZ), rng, spread_db=rng.uniform(0, 6)) for _ in range(300)]
        self._white = fft.rfft(noises.white(16 * N_SAMPLES, rng)) / np.float32(4)

    def _restock(self) -> None:
        if self._rng.random() < 0.025:
            self._rooms = [*self._rooms[1 - MAX_ROOMS :], random_room(self._rng)]
        if self._rng.random() < 0.25:
            self._noises = [*self._noises[1 - MAX_NOISES :], self._corpus.noise(N_SAMPLES, self._rng)]

    def scene(self) -> Scene:
        self._restock()
        rng = self._rng
        room, pair = self._rooms[rng.integers(len(self._rooms))], int(rng.integers(N_PAIRS))
        places, width = rng.permutation(N_STILL), float(room.widths_m[pair])
        n_talkers = int(rng.choice(len(TALKER_COUNTS), p=TALKER_COUNTS))
        loudspeaker = not n_talkers and rng.random() < LOUDSPEAKER_SHARE
        powers, delays = np.zeros((2, MAX_TALKERS, N_STEPS), np.float32)
        heard = np.zeros((2, len(_HERTZ)), np.complex64)
        # A head or a case between the microphones shades the far one.
        shade = rng.uniform(0, 1.2) * np.sqrt(_HERTZ / 8000) if rng.random() < 0.12 else None
        for k in range(n_talkers + loudspeaker):
            dry, talking = self._steady_noise() if loudspeaker else self._speech(n_talkers)
            powers[k] = _step_powers(dry)
            if k == 0 and not loudspeaker and room.responses.shape[1] > N_STILL and rng.random() < 0.85:
                spectra, delays[k] = self._walking(dry, room, pair)
            else:
                spectra = self._still(dry, room.responses[pair, places[k]])
                delays[k] = room.range_differences_m[pair, places[k]]
            if shade is not None:
                spectra *= np.exp(np.array([[0.5], [-0.5]]) * shade * delays[k].mean() / width)
            level = _decibels(rng.uniform(-4, 4)) * talking**0.5
            heard += _unit(spectra if loudspeaker else spectra * self._colour()) * np.float32(level)
        background, noise_delays = self._background(room, pair, places[MAX_TALKERS:], n_talkers, loudspeaker)
        heard += background
        heard[1] *= hardware.mismatch(_HERTZ, rng)
        heard += self._own_noise()
        unspoilt = fft.irfft(heard + self._hiss() * np.float32(_decibels(-50)))
        if interference := rng.random() < (0.13 if n_talkers else 0.25):
            level = _decibels(-rng.uniform(8 if n_talkers or loudspeaker else -10, 25))
            heard += fft.rfft(hardware.interference(N_SAMPLES, rng)) * np.float32(level)
        audio = hardware.digitised(fft.irfft(heard * hardware.passband(_HERTZ, rng)), rng)
        if not loudspeaker and rng.random() < 0.04:
            audio, interference = hardware.coded(audio, rng), True
        if broken := rng.random() < 0.04:
            audio = hardware.broken(audio, rng)
        if rng.random() < 0.06:  # a file that is padded with digital silence, or a mute button
            start = int(rng.integers(N_STEPS) * rng.integers(2))
            stop = start + int(rng.integers(N_STEPS // 2))
            muted = slice(start * STEP_SAMPLES, stop * STEP_SAMPLES)
            audio[:, muted] = unspoilt[:, muted] = powers[:, start:stop] = 0
        return Scene(
            audio.T, width, powers, delays, noise_delays, loudspeaker, broken, interference, unspoilt.T
        )

    def _colour(self) -> Floats:
        return self._colours[self._rng.integers(len(self._colours))]

    def _hiss(self) -> Complexes:
        """The spectra of white noise at unit level, apart in each channel."""
        start = self._rng.integers(len(self._white) - 2 * len(_HERTZ))
        return np.asarray(self._white[start : start + 2 * len(_HERTZ)].reshape(2, -1))

    def _speech(self, n_talkers: int) -> tuple[Floats, float]:
        """A turn with pauses, at unit level, and the share of the time that it takes."""
        rng, gate = self._rng, np.ones(N_SAMPLES, np.float32)
        duration_s = N_STEPS * STEP_S
        for _ in range(rng.integers(3) if n_talkers == 1 else rng.integers(1, 3)):
            middle, half_s = rng.uniform(0, duration_s), log_uniform(0.15, 1.3, rng)
            gate *= np.clip((np.abs(_TIME_S - middle) - half_s) / 0.02, 0, 1)
        if rng.random() < 0.3:  # so that the scene starts with no echoes
            gate *= np.clip((duration_s - 0.5 - _TIME_S) / 0.02, 0, 1)
        dry = self._corpus.speech(N_SAMPLES, rng)
        return dry * gate / max(dry.std(), np.float32(0.3)), float(gate.mean())

    def _steady_noise(self) -> tuple[Floats, float]:
        """White to pink. It is already playing, starts with the first sample, or follows quiet."""
        rng = self._rng
        tilt = np.maximum(_HERTZ, 50) ** np.float32(-rng.choice([0, 0.5, rng.uniform(0, 0.6)]))
        dry = fft.irfft(_unit(self._hiss()[0] * tilt * self._colour() ** np.float32(rng.uniform(0, 0.6))))
        if rng.random() < 0.67:
            dry[-int(rng.uniform(0.6, 2) * RATE) :] = dry[: int(rng.choice([0, rng.random()]) * RATE)] = 0
        return dry, 1.0

    def _still(self, dry: Floats, responses: Floats) -> Complexes:
        return np.asarray(fft.rfft(responses.astype(np.float32), N_SAMPLES) * fft.rfft(dry))

    def _walking(self, dry: Floats, room: RoomResponses, pair: int) -> tuple[Complexes, Floats]:
        """To and fro along the room's walk, fading from each place to the next."""
        rng = self._rng
        hop = int(RATE * PATH_SPACING_M / rng.uniform(0.4, 1.3))
        count, turn = N_SAMPLES // hop + 2, N_PATH - 1
        places = N_STILL + np.abs((rng.integers(2 * turn) + np.arange(count)) % (2 * turn) - turn)
        padded = np.pad(dry, (hop, count * hop - N_SAMPLES)).reshape(-1, hop)
        blocks = np.hstack([padded[:-1], padded[1:]]) * np.hanning(2 * hop + 1)[:-1].astype(np.float32)
        responses = room.responses[pair, N_STILL:].astype(np.float32)
        size = fft.next_fast_len(2 * hop + responses.shape[-1], real=True)
        parts = fft.irfft(fft.rfft(responses, size)[places - N_STILL] * fft.rfft(blocks, size)[:, None], size)
        heard = np.zeros((2, 2 * N_SAMPLES), np.float32)
        for k, part in enumerate(parts):
            heard[:, k * hop : k * hop + size] += part
        heard = np.roll(heard[:, :N_SAMPLES] + heard[:, N_SAMPLES:], -hop, axis=1)
        middles = (np.arange(N_STEPS) + 0.5) * STEP_SAMPLES / hop
        return fft.rfft(heard), np.interp(middles, np.arange(count), room.range_differences_m[pair, places])

    def _background(
        self, room: RoomResponses, pair: int, places: Ints, n_talkers: int, loudspeaker: bool
    ) -> tuple[Complexes, Floats]:
        """Noises that stand, move or come from all round, and the range differences of those with a place."""
        width_m, delays = float(room.widths_m[pair]), []
        rng, heard = self._rng, np.zeros((2, len(_HERTZ)), np.complex64)
        alone = not (n_talkers or loudspeaker)
        for k in range(rng.choice([0, 1, 1, 1, 1, 1, 1, 2, 2] if alone else [0, 0, 1, 1, 1, 2])):
            dry = np.roll(self._noises[rng.integers(len(self._noises))], rng.integers(N_SAMPLES))
            if rng.random() < 0.2:
                dry = dry * (np.abs(_TIME_S - rng.uniform(0, 5)) > rng.uniform(0.3, 2))
            if not alone and rng.random() < 0.2:  # a fridge, a fan or a vacuum cleaner
                tilt = np.maximum(_HERTZ, 100) ** np.float32(-rng.uniform(0, 1))
                dry = fft.irfft(self._hiss()[0] * tilt)
            if (kind := rng.random()) < 0.08 and room.responses.shape[1] > N_STILL:
                spectra, path = self._walking(dry, room, pair)
                delays.append(path)
            elif kind < 0.88:
                spectra = self._still(dry, room.responses[pair, places[k]])
                delays.append(np.full(N_STEPS, room.range_differences_m[pair, places[k]]))
            else:
                spectra = self._diffuse(fft.rfft([dry, np.roll(dry, rng.integers(200, 2000))]), width_m)
            loud = alone or (not loudspeaker and rng.random() < LOUD_NOISE_SHARE)
            below_db = rng.uniform(2, 16) if loud else rng.uniform(16, 40)
            heard += _unit(spectra * self._colour()) * np.float32(_decibels(-below_db))
        if rng.random() < 0.3:
            rumble = self._colour() * np.maximum(_HERTZ, 100) ** np.float32(-rng.uniform(0, 1))
            level = _decibels(-rng.triangular(5, 35, 50) - 5 * loudspeaker)
            heard += _unit(self._diffuse(self._hiss(), width_m) * rumble) * np.float32(level)
        return heard, np.reshape(delays, (-1, N_STEPS))

    def _diffuse(self, apart: Complexes, width_m: float) -> Complexes:
        coherence = np.sinc(np.float32(2 * width_m / SOUND_SPEED) * _HERTZ)
        return np.array([apart[0], coherence * apart[0] + np.sqrt(1 - coherence**2 + 1e-6) * apart[1]])

    def _own_noise(self) -> Complexes:
        """Of the electronics."""
        rng = self._rng
        levels_db = [rng.uniform(3, 20), rng.uniform(15, 35), rng.uniform(25, 70), np.inf]
        return self._hiss() * np.float32(_decibels(-rng.choice(levels_db, p=[0.07, 0.39, 0.47, 0.07])))
