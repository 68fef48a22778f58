"""Who spoke when: each talker's speech, joined across the gaps between words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from fusion.site.zones import Position
from node.features.step import STEP_S

SHORTEST_S = 0.09  # less speech than this is a slip of the tracker, and no turn
PAUSE_S = 0.4  # a longer silence ends a turn. The tracker itself bridges the gaps between words
LONGEST_LEAD_S = 3.0  # of speech that was nobody's, which then becomes the start of the next turn
COORDINATES = ("x", "y", "z", "azimuth")


@dataclass(frozen=True, slots=True)
class Turn:
    """id: the talker's. start, end: of the speech so far, in the track's time.
    position, zone: where the talker was last heard.
    """

    id: int
    start: float
    end: float
    position: dict[str, float]
    zone: str | None

    def fields(self) -> dict[str, Any]:
        times = {"start": round(self.start, 3), "end": round(self.end, 3)}
        return {"id": self.id, **times, **self.position, "zone": self.zone}


@dataclass(frozen=True, slots=True)
class TurnEvent:
    event: Literal["start", "end"]
    turn: Turn

    def fields(self) -> dict[str, Any]:
        fields = self.turn.fields()
        if self.event == "start":
            fields["end"] = None
        return {"event": self.event, "time": fields[self.event], **fields}


class Turns:
    """Feed it every step."""

    def __init__(self) -> None:
        self._open: dict[int, tuple[Turn, float]] = {}  # each with its seconds of speech
        self._unclaimed: tuple[float, float] | None = None  # from when until when speech was nobody's

    @property
    def ongoing(self) -> list[Turn]:
        return [turn for turn, speech_s in self._open.values() if speech_s >= SHORTEST_S]

    def hear_nobody(self, time: float) -> None:
        """In this step there is speech, but no talker has it. Under noise, one takes a while to be found."""
        self._unclaimed = self._lead_start(time), time

    def _lead_start(self, time: float) -> float:
        """Of the speech that was nobody's and reaches this step. Noise hides much of it, so it may have a gap
        as long as itself."""
        start, end = self._unclaimed or (time, time)
        return min(start if 0 <= time - end <= max(PAUSE_S, end - start) else time, time - STEP_S / 2)

    def update(
        self, time: float, speaking: Sequence[Position], zone_of: Callable[[Position], str | None]
    ) -> list[TurnEvent]:
        """time: the step's middle. speaking: those entries of its `talkers` who speak.
        zone_of: the name of the zone that one of them is in.
        """
        events, start = self.expire(time), self._lead_start(time)
        if time - start >= LONGEST_LEAD_S:
            start = time - STEP_S / 2
        for talker in speaking:
            position = {name: talker[name] for name in COORDINATES if name in talker}
            turn, before_s = Turn(talker["id"], start, time + STEP_S / 2, position, zone_of(talker)), 0.0
            if turn.id in self._open:
                earlier, before_s = self._open[turn.id]
                turn = replace(turn, start=earlier.start)
            self._unclaimed = None
            self._open[turn.id] = turn, before_s + STEP_S
            if before_s < SHORTEST_S <= before_s + STEP_S:
                events.append(TurnEvent("start", turn))
        return events

    def expire(self, time: float) -> list[TurnEvent]:
        """Ends the turns of those who have paused. So does a wall clock that is set back."""
        ongoing = self.ongoing
        self._open = {id: entry for id, entry in self._open.items() if abs(time - entry[0].end) <= PAUSE_S}
        return [TurnEvent("end", turn) for turn in ongoing if turn.id not in self._open]


def joined(turns: Iterable[Turn]) -> list[Turn]:
    """In the order of their starts, with those of one talker joined where no pause lies between."""
    result, latest = list[Turn](), dict[int, int]()
    for turn in sorted(turns, key=lambda turn: turn.start):
        earlier = result[latest[turn.id]] if turn.id in latest else None
        if earlier is None or turn.start - earlier.end > PAUSE_S - STEP_S:
            latest[turn.id] = len(result)
            result.append(turn)
        elif turn.end > earlier.end:
            result[latest[turn.id]] = replace(turn, start=earlier.start)
    return result


def talker_name(id: int) -> str:
    return f"talker{id}"


def rttm(turns: Iterable[Turn], file_id: str, origin: float = 0.0) -> list[str]:
    """Lines of NIST's RTTM, which diarisation tools read. Its times are seconds from `origin`."""
    name = "".join(c if c.isprintable() and not c.isspace() else "_" for c in file_id)
    return [
        f"SPEAKER {name} 1 {max(turn.start - origin, 0):.3f} {turn.end - turn.start:.3f} "
        f"<NA> <NA> {talker_name(turn.id)} <NA> <NA>"
        for turn in turns
    ]
