from pathlib import Path
from typing import Annotated

import typer


def command(
    site: Annotated[Path, typer.Argument(help="The room's folder. It is made if it does not exist.")],
    name: Annotated[str, typer.Argument(help="The node's name, as in the takes and the model.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="NODE.toml", help="The node's file.")],
    address: Annotated[
        str | None,
        typer.Option(
            metavar="tcp://HOST:PORT",
            help="Where the node finds the centre. Without it: this machine's name, then mDNS.",
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Give an enrolled node a new key, and revoke its old one.")
    ] = False,
) -> None:
    """Give a node its keys, and let it into a site."""
    from fusion.site.enrolment import enrol
    from fusion.site.folder import Site

    config = enrol(Site(site), name, output, address, replace=replace)
    also = ", then by mDNS" if config.discover else ""
    typer.echo(
        f"Enrolled {name}. It will look for the centre at {config.address}{also}.\n"
        f"Move {output} to the node, and keep it private. There, run `roomprint node {output.name}`.",
        err=True,
    )
