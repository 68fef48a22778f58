from pathlib import Path
from typing import Annotated

import typer


def command(
    scenario: Annotated[Path, typer.Argument(help="The scenario, a TOML file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Simulate a room's recordings: takes.csv and its takes, mics.csv, walk.wav and truth.csv."""
    import msgspec
    from rich.console import Console
    from rich.progress import Progress

    from simnet.render import render
    from simnet.scenario_file import load_scenario

    loaded, console = load_scenario(scenario), Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        tasks = {part: bars.add_task(f"Rendering the {part}", total=1) for part in ("takes", "walk")}
        summary = render(loaded, output, lambda part, share: bars.update(tasks[part], completed=share))
    if as_json:
        print(msgspec.json.encode(summary).decode())
        return
    asked = "" if summary.t60_asked_s is None else f" ({summary.t60_asked_s:g} s asked for)"
    print(f"Wrote {summary.takes} takes and a walk of {summary.walk_s:.1f} s to {output}.")
    print(
        f"Nodes, by channel: {', '.join(summary.nodes)}. Measured T60: {summary.t60_measured_s:.2f} s{asked}."
    )
