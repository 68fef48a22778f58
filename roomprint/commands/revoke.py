from pathlib import Path
from typing import Annotated

import typer


def command(
    site: Annotated[Path, typer.Argument(help="The room's folder.")],
    name: Annotated[str, typer.Argument(help="The node to shut out.")],
) -> None:
    """Withdraw a node's key. A running centre stops listening to it at once."""
    from fusion.site.enrolment import revoke
    from fusion.site.folder import Site

    revoke(Site(site), name)
    typer.echo(f"Revoked {name}.", err=True)
