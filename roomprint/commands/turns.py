from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from node.support.errors import RoomprintError
from roomprint import listing


def command(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `roomprint train`.")],
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE", help="Audio, as for `track`; or a centre's recording, as for `replay`."
        ),
    ] = None,
    nodes: listing.NodeFiles = None,
    channels: listing.Channels = None,
    method: Annotated[str | None, typer.Option(help="The tracker. Default: the best validated.")] = None,
    site: Annotated[
        Path | None, typer.Option(help="Use this site's zones. Default: those of the recording's site.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, one per turn.")] = False,
    as_rttm: Annotated[bool, typer.Option("--rttm", help="Print RTTM, for diarisation tools.")] = False,
) -> None:
    """Tell who spoke when, and where."""
    import json
    import sys
    from datetime import datetime
    from itertools import chain

    from fusion.centre.recording import SUFFIX
    from fusion.centre.replay import positions, site_of
    from fusion.files.given import one_recording_for
    from fusion.files.offline import track
    from fusion.model.file import load_model
    from fusion.site.conversation import steps_of_track, turns_of
    from fusion.site.folder import Site
    from fusion.site.turns import rttm
    from node.features.step import STEP_S
    from node.support.process import log_to_stderr

    if as_json and as_rttm:
        raise RoomprintError("give --json or --rttm, not both.")
    if bool(file) == bool(nodes):
        raise RoomprintError(
            "turns needs one recording. Give a FILE, or else --node NAME=FILE for each node."
        )
    log_to_stderr()
    model, path = load_model(model_file), Path(file or "nodes")
    recorded = bool(file) and (path.is_dir() or path.suffix == SUFFIX)
    home = Site(site).require() if site else site_of(path) if recorded else None
    zones = home.settings().zones if home else ()
    steps: Iterable[Mapping[str, Any]]
    if recorded:
        ticks = positions(path, model, method)
        first = next(ticks)
        origin, steps = first.time - STEP_S / 2, (tick.fields() for tick in chain([first], ticks))
    else:
        audio = one_recording_for(
            model.wiring, file or listing.node_files(nodes or []), channels=listing.channels_of(channels)
        )
        estimates = track(model, audio.blocks(model.wiring), method, seconds=audio.seconds)
        origin, steps = 0.0, steps_of_track(estimates, model.columns)
    turns = turns_of(steps, zones)

    if as_json:
        lines = [json.dumps(turn.fields()) for turn in turns]
    elif as_rttm:
        lines = rttm(turns, path.resolve().stem, origin)
    else:
        lines = [f"{'start' if recorded else 'start (s)':>21}{'length (s)':>12}{'talker':>8}  position"]
        for turn in turns:
            start = f"{datetime.fromtimestamp(turn.start):%F %T.%f}"[:-5] if recorded else f"{turn.start:.2f}"
            place = "  ".join(f"{name} {value:.2f}" for name, value in turn.position.items())
            lines.append(f"{start:>21}{turn.end - turn.start:12.2f}{turn.id:8}  {place}  {turn.zone or ''}")
    for line in lines:
        print(line.rstrip())
    if not turns:
        print("Nobody spoke in the model's region.", file=sys.stderr)
