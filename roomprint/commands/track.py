import sys
from pathlib import Path
from typing import Annotated

import typer

from node.support.errors import RoomprintError
from roomprint import listing


def command(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `roomprint train`.")],
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="A recording of all nodes' channels, one for each node, or a table of one take.",
        ),
    ] = None,
    nodes: listing.NodeFiles = None,
    channels: listing.Channels = None,
    method: Annotated[
        str | None,
        typer.Option(help="The tracker, such as hybrid-ekf or package.module:Name. Default: direct."),
    ] = None,
    smooth: Annotated[
        bool, typer.Option("--smooth", help="Let later sound correct earlier positions.")
    ] = False,
    lag: Annotated[
        float, typer.Option(metavar="SECONDS", help="Let only this much later sound correct them. Try 0.25.")
    ] = 0.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Follow the talkers through a recording, every 32 ms."""
    import json

    from fusion import methods
    from fusion.files.devices import recording_of
    from fusion.files.offline import track
    from fusion.model.file import load_model
    from node.features.step import step_time

    if bool(files) == bool(nodes):
        raise RoomprintError(
            "track needs one recording. Give a FILE, or else --node NAME=FILE for each node."
        )
    model = load_model(model_file)
    sounds = files or listing.node_files(nodes or [])
    recording = recording_of(model.wiring, sounds, None, listing.channels_of(channels))
    estimates = track(
        model, recording.blocks(model.wiring), method, smooth=smooth, lag_s=lag, seconds=recording.seconds
    )
    for k, estimate in enumerate(estimates):
        if k == 0:  # by now the recording and the method have passed their checks
            print(
                listing.choice(methods.chosen_tracker(model, method), method, model.wiring), file=sys.stderr
            )
            if not as_json:
                print(f"{'t (s)':>9}{listing.heading(model.columns)}")
        t, fields = round(step_time(k), 3), estimate.track_fields(model.columns)
        if as_json:
            print(json.dumps({"t": t, **fields}), flush=True)
        else:
            print(f"{t:9.3f}{listing.line(fields, model.columns)}")
