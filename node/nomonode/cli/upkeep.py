"""`nomonode forget`, `backup` and `user`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nomonode.cli.common import ConfigFile, load_config, open_database, operator, say

commands = typer.Typer()
user = typer.Typer(help="Manage who may log in to the worklist.", no_args_is_help=True)
commands.add_typer(user, name="user")


@commands.command()
def forget(patient: str, config: ConfigFile) -> None:
    """Erase one patient ID from the node: images, results, values and history."""
    from nomonode.service import retention

    if sys.stdin.isatty():
        typer.confirm(f"Erase all that the node holds of {patient}?", abort=True)
    files, jobs = retention.forget(open_database(config), patient, operator())
    say(f"Erased {files} received files and {jobs} jobs. Copies in the PACS and in backups remain.")


@commands.command()
def backup(
    config: ConfigFile, out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")]
) -> None:
    """Copy the data folder safely, even while the node runs."""
    from nomonode.service import retention

    retention.back_up(load_config(config).data_dir, out)
    say(f"Wrote {out}. To restore it, stop the node and put it in the data folder's place.")


@user.command()
def add(name: str, config: ConfigFile) -> None:
    """Add a user, or change a password. It is asked for, or read from standard input."""
    from nomonode.service import users

    database = open_database(config)
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    users.set_password(database, name, password, operator())
    say(f"{name} can log in.")


@user.command()
def remove(name: str, config: ConfigFile) -> None:
    """Remove a user, and end their sessions."""
    from nomonode.service import users

    users.remove(open_database(config), name, operator())
    say(f"{name} can no longer log in.")
