"""From a track to what other programs act on: people apart from ignored sound, their zones and their turns.

The centre, a replay and a file all go through this, so they agree.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fusion.core.estimate import Estimate
from fusion.site.output_settings import ZoneSettings
from fusion.site.turns import Turn, TurnEvent, Turns
from fusion.site.zones import Crossing, Occupancy, Position, is_ignored
from node.features.step import step_time

_IGNORED = {"active": False, "ignored": True}


@dataclass(frozen=True, slots=True)
class News:
    crossings: Sequence[Crossing] = ()
    turns: Sequence[TurnEvent] = ()


def is_speaking(talker: Position) -> bool:
    """Of a published position or talker. One flagged `outside` only says where someone is not."""
    return bool(talker["active"] and not talker["outside"])


class Conversation:
    """Feed it every step. Its clock is the steps' `time`, or their `t`."""

    def __init__(self, zones: Sequence[ZoneSettings] = ()) -> None:
        self.occupancy = Occupancy(zones)
        self.turns = Turns()
        self._tells_silence = False  # a user's tracker may set `active` only on its talkers
        self._floor: int | None = None
        self._heard_at: dict[int, float] = {}

    def hear(self, step: Position) -> tuple[dict[str, Any], News]:
        """step: as `Estimate.track_fields` gives it, with its time. Returns it as it is published."""
        time = step["time"] if "time" in step else step["t"]
        published = self._without_ignored(time, step)
        speaking = [talker for talker in published["talkers"] if is_speaking(talker)]
        crossings = self.occupancy.update(time, speaking)
        self._tells_silence |= not step["active"]
        if self._tells_silence and step["active"] and not any(talker["active"] for talker in step["talkers"]):
            self.turns.hear_nobody(time)
        events = self.turns.update(time, speaking, self.occupancy.zone_of)
        if events:
            published["turns"] = [event.fields() for event in events]
        return published, News(crossings, events)

    def wait(self, time: float) -> News:
        """No step has come up to this time."""
        return News(self.occupancy.update(time), self.turns.expire(time))

    def _without_ignored(self, time: float, step: Position) -> dict[str, Any]:
        zones = self.occupancy.zones
        talkers = [talker | _IGNORED if is_ignored(zones, talker) else talker for talker in step["talkers"]]
        people = [talker for talker in talkers if "ignored" not in talker]
        self._heard_at = {
            person["id"]: time if person["active"] else self._heard_at.get(person["id"], -math.inf)
            for person in people
        }
        published = {**step, "talkers": talkers}
        if any(
            before["active"] != after["active"]
            for before, after in zip(step["talkers"], talkers, strict=True)
        ):
            published["overlap"] = sum(person["active"] for person in people) > 1
        if is_ignored(zones, step):
            if people:
                # The last to speak; and of several who speak at once, the one who had the floor.
                person = max(people, key=lambda one: (self._heard_at[one["id"]], one["id"] == self._floor))
                published |= {"floor" if key == "id" else key: value for key, value in person.items()}
            else:
                published |= _IGNORED
        self._floor = published["floor"]
        return published


def steps_of_track(estimates: Iterable[Estimate], columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A file's estimates, one per step from its start, as `Conversation` takes them."""
    return ({"t": step_time(k), **estimate.track_fields(columns)} for k, estimate in enumerate(estimates))


def turns_of(steps: Iterable[Position], zones: Sequence[ZoneSettings] = ()) -> list[Turn]:
    """Every turn of a whole track, in order of their starts."""
    conversation = Conversation(zones)
    events = [event for step in steps for event in conversation.hear(step)[1].turns]
    ended = [event.turn for event in events if event.event == "end"]
    return sorted(ended + conversation.turns.ongoing, key=lambda turn: turn.start)
