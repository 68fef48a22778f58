"""The page's requests about zones and the floor plan. Each is saved in the site's settings at once."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from fusion.centre.hub import Hub
from fusion.centre.tick import Tick
from fusion.core.labels import is_direction
from fusion.services.places import pictures
from fusion.services.places.listening import BEFORE_S, Listening, zone_around
from fusion.site import editing
from fusion.site.output_settings import PlanSettings, ZoneSettings
from fusion.site.settings import Settings
from node.features.step import STEP_S
from node.support.errors import RoomprintError

PATIENCE_S = 25.0  # for enough speech
NO_NODE_S = 5.0  # with no step at all
N_UNDOS = 20
POLL_S = 0.1
SETTLE_S = 1.0  # between the tap and a take, to lift the head from the screen
IDLE = "empty", "ready"  # phases of the calibration

Point = tuple[float, float]


class _Request(msgspec.Struct, tag_field="do", tag=lambda name: name[1:].lower(), forbid_unknown_fields=True):
    pass


class _State(_Request):
    pass


class _Save(_Request):
    """replaces: the zone that was edited, whose other settings stay."""

    name: str
    polygon: tuple[Point, ...] = ()
    azimuth: Point | None = None
    ignore: bool = False
    replaces: str | None = None


class _Remove(_Request):
    name: str


class _Name(_Request):
    """position: where the talker really is, if that is known. It makes a calibration take too."""

    name: str
    position: Point | None = None


class _Ignore(_Request):
    pass


class _Keep(_Request):
    """The sound that the centre took for a television was the user's own voice."""


class _Cancel(_Request):
    pass


class _Plan(_Request):
    plan: PlanSettings | None


class _Undo(_Request):
    """change: the number of the one to undo, so that a double tap undoes no more."""

    change: int


_Any = _State | _Save | _Remove | _Name | _Ignore | _Keep | _Cancel | _Plan | _Undo


@dataclass(frozen=True)
class _Change:
    number: int
    text: str
    edit: editing.Edit


class Places:
    """`run` does the listening."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._changes: deque[_Change] = deque(maxlen=N_UNDOS)
        self._numbers = itertools.count(1)
        self._listening: Listening | None = None
        self._position: Point | None = None
        self._asked = asyncio.Event()
        self._outcome: dict[str, Any] | None = None
        self._offered: ZoneSettings | None = None
        self._editing = asyncio.Lock()
        self._recent: deque[Tick] = deque(maxlen=round(BEFORE_S / STEP_S))

    def hear(self, tick: Tick) -> None:
        """Takes every position, so as to know what was playing before a request."""
        if self._recent and self._recent[-1].columns != tick.columns:
            self._recent.clear()
        self._recent.append(Tick(tick.index, tick.time, 0.0, {}, {}, (), tick.columns, tick.estimate))

    async def control(self, fields: dict[str, Any]) -> dict[str, Any]:
        try:
            request = msgspec.convert(fields, _Any)
            if not isinstance(request, _State):
                await self._do(request)
        except ValueError as error:  # msgspec's too, whose path into the request would tell a user nothing
            raise RoomprintError(f"{str(error).partition(' - at `$')[0]}.") from None
        listening = self._listening
        return {
            "listening": listening
            and {"name": listening.name, "ignore": listening.ignore, "progress": listening.progress},
            "outcome": self._outcome,
            "undo": {"change": self._changes[-1].number, "text": self._changes[-1].text}
            if self._changes
            else None,
        }

    async def _do(self, request: _Request) -> None:
        offered, self._offered, self._outcome = self._offered, None, None
        match request:
            case _Save(name, polygon, azimuth, ignore, replaces):
                shape = {"name": name.strip(), "polygon": polygon, "azimuth": azimuth, "ignore": ignore}
                kept = msgspec.structs.asdict(await self._zone(replaces)) if replaces is not None else {}
                await self._save(_checked(kept | shape), replaces)
            case _Remove(name):
                await self._edit(f"Deleted {name}", partial(editing.without_zone, name=name))
            case _Name(name, position):
                await self._listen(name.strip(), position, ignore=False)
            case _Ignore():
                names = (f"ignored {number}" for number in itertools.count(1))
                taken = {zone.name for zone in self._hub.settings.zones}
                await self._listen(next(name for name in names if name not in taken), None, ignore=True)
            case _Keep() if offered:
                await self._save(offered)
            case _Cancel():
                listening, self._listening = self._listening, None
                if listening and self._position:
                    await self._hub.call("calibrate", {"do": "cancel"})
            case _Plan(plan):
                placed = self._hub.settings.plan
                if plan and not (placed and placed.picture == plan.picture):
                    pictures.check_picture(self._hub.site.path, plan.picture)
                text = "Placed the floor plan" if plan else "Removed the floor plan"
                await self._edit(text, partial(editing.with_plan, plan=plan))
            case _Undo(change):
                await self._undo(change)

    async def _zone(self, name: str) -> ZoneSettings:
        """As the file has it now, since it may have been edited in the last moment."""
        for zone in (await asyncio.to_thread(self._hub.site.settings)).zones:
            if zone.name == name:
                return zone
        raise RoomprintError(f"there is no zone {name!r} any more.")

    async def _save(self, zone: ZoneSettings, replaced: str | None = None) -> None:
        text = f"{'Added' if replaced is None else 'Changed'} {zone.name}"
        await self._edit(text, partial(editing.with_zone, zone=zone, replaced=replaced))

    async def _edit(self, text: str, change: Callable[[str], str]) -> None:
        async with self._editing:
            edit, settings = await asyncio.to_thread(editing.edit_settings, self._hub.site, change)
            self._use(settings)
            if edit.after != edit.before:
                self._changes.append(_Change(next(self._numbers), text, edit))

    async def _undo(self, number: int) -> None:
        async with self._editing:
            if not self._changes or self._changes[-1].number != number:
                return
            try:
                self._use(await asyncio.to_thread(editing.undo_edit, self._hub.site, self._changes[-1].edit))
            except RoomprintError:
                self._changes.clear()
                raise
            self._changes.pop()

    def _use(self, saved: Settings) -> None:
        self._hub.settings = replace(self._hub.settings, zones=saved.zones, plan=saved.plan)

    def store_picture(self, content: bytes) -> str:
        """Returns its name, for a request that places it. It blocks."""
        texts = editing.settings_text(self._hub.site), *(change.edit.before for change in list(self._changes))
        return pictures.store_picture(self._hub.site.path, content, "".join(texts))

    async def _listen(self, name: str, position: Point | None, *, ignore: bool) -> None:
        hub = self._hub
        if self._listening:
            raise RoomprintError(f"the centre is still listening for {self._listening.name}.")
        _checked({"name": name, "azimuth": (0, 1)})
        if any(zone.name == name for zone in hub.settings.zones):
            raise RoomprintError(f"there is a zone named {name!r} already. Edit it, or choose another name.")
        if position and hub.model and is_direction(hub.model.columns):
            raise RoomprintError("this model gives directions, so a place has no x and y. Leave them out.")
        if position:
            await hub.call(
                "calibrate", {"do": "place", "name": name, "position": position, "delay_s": SETTLE_S}
            )
        elif hub.model is None:
            raise RoomprintError(
                "the room is not calibrated, so nothing can be placed by ear. Calibrate first."
            )
        since = self._recent[-1].time + hub.age_s() - BEFORE_S if self._recent else 0.0
        before = (tick.fields() for tick in self._recent if tick.time > since)
        self._listening, self._position = Listening(name, hub.settings.zones, before, ignore=ignore), position
        self._asked.set()

    async def run(self) -> None:
        while await self._asked.wait():
            self._asked.clear()
            if (listening := self._listening) is None:
                continue
            try:
                zone = await (
                    self._taken(listening, self._position) if self._position else self._heard(listening)
                )
                if zone and listening.is_doubtful:
                    self._offer(zone)
                elif zone:
                    await self._save(zone)
            except (RoomprintError, ValueError) as error:
                if self._listening is listening:
                    self._outcome = {"tone": "error", "text": str(error)}
            if self._listening is listening:
                self._listening = None

    def _offer(self, zone: ZoneSettings) -> None:
        self._offered = zone
        self._outcome = {
            "tone": "warning",
            "text": "Only a sound that was already playing was heard, so no zone was made. If it is a "
            "television, pause it or tap Ignore this sound, and then try again.",
            "offer": zone.name,
        }

    async def _heard(self, listening: Listening) -> ZoneSettings | None:
        """None if it is cancelled."""
        with self._hub.positions() as ticks, suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S):
                while self._listening is listening:
                    if listening.progress == 1:
                        return listening.zone()
                    try:
                        async with asyncio.timeout(NO_NODE_S):  # `wait_for` can swallow the outer timeout
                            listening.hear((await anext(ticks)).fields())
                    except TimeoutError:
                        raise RoomprintError(
                            "no node is being heard, so no zone was made. See Nodes for what is wrong."
                        ) from None
        if self._listening is listening:
            raise RoomprintError(
                "too little speech was heard, so no zone was made. Try again, louder or longer."
            )
        return None

    async def _taken(self, listening: Listening, position: Point) -> ZoneSettings | None:
        """Waits for the take. None if it is cancelled."""
        while (session := await self._hub.call("calibrate", {"do": "state"}))["phase"] not in IDLE:
            await asyncio.sleep(POLL_S)
        verdict = session["verdict"]
        if self._listening is not listening:
            return None
        if session["error"] or not (verdict and verdict["good"]):
            reason = session["error"] or " ".join(verdict["problems"] if verdict else ["It was cancelled."])
            raise RoomprintError(f"the take is not used, so no zone was made. {reason}")
        self._outcome = {"tone": "good", "text": "The take is kept. Train, under Calibrate, to use it."}
        return zone_around(listening.name, np.array(position))


def _checked(fields: dict[str, Any]) -> ZoneSettings:
    if not 0 < len(fields["name"]) <= 64:
        raise RoomprintError("give the zone a name, of up to 64 characters.")
    return msgspec.convert(fields, ZoneSettings)
