from pathlib import Path
from typing import Annotated

import typer

from node.support.errors import RoomprintError


def command(
    settings: Annotated[Path, typer.Argument(metavar="NODE.toml", help="The file that `enrol` wrote.")],
    device: Annotated[str | None, typer.Option(metavar="NAME", help="Part of the sound card's name.")] = None,
    channels: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The microphones' inputs, counted from 1, as in 3,4 or 2-5."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--input", metavar="FILE", help="Play a file in real time instead.")
    ] = None,
    start_at: Annotated[
        float | None,
        typer.Option(metavar="UNIX_TIME", help="When the file's first sample happens. Default: in a second."),
    ] = None,
    drift_ppm: Annotated[
        float, typer.Option(min=-1000, max=1000, help="Play the file this much fast, as a real card would.")
    ] = 0.0,
) -> None:
    """Listen with a node's microphones, and send their features to the centre."""
    from contextlib import closing

    from node.audio.tracks import parse_channels
    from node.config import load_config
    from node.program import run_node
    from node.sources import file_source, live_source
    from node.support.process import until_signalled

    if file and device:
        raise RoomprintError("--input plays a file, and --device chooses a card. Give one of them.")
    if not file and (start_at is not None or drift_ppm):
        raise RoomprintError("--start-at and --drift-ppm apply to a file. Add --input FILE, or drop them.")
    config = load_config(settings)
    inputs = parse_channels(channels) if channels else ()
    source = (
        file_source(config, file, inputs, start_at, drift_ppm)
        if file
        else live_source(config, device, inputs)
    )
    with closing(source):
        run_node(config, source, until_signalled())
