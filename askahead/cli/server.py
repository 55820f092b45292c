"""The commands that run the server and manage its API keys."""

import ipaddress
import logging
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from askahead.cli.options import SpecPath
from askahead.errors import Refusal
from askahead.runners.console import printable, stderr, stdout
from askahead.tasks.lookup import load_task
from askahead.tracking.updating import following_canaries

if TYPE_CHECKING:
    from askahead.database.keys import Keys

keys = typer.Typer(
    no_args_is_help=True, help="Manage the API keys that clients send to the server."
)


def serve(
    spec_paths: Annotated[
        list[Path], typer.Argument(metavar="SPEC...", help="The YAML spec of each model to serve.")
    ],
    port: Annotated[
        int, typer.Option(min=0, max=65_535, help="The port to listen on. 0 picks a free one.")
    ] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but localhost needs API keys.")
    ] = "127.0.0.1",
    rate: Annotated[
        float, typer.Option(min=0.01, help="The rate limit for each key, in requests a second.")
    ] = 2_000,
    poll_seconds: Annotated[
        float, typer.Option(min=0.01, help="How often to look for a new live version.")
    ] = 1,
) -> None:
    """Serve the live models over HTTP, and switch to each new version as it goes live."""
    import uvicorn

    from askahead.serving.app import create_app

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("askahead").setLevel(logging.INFO)
    tasks = [load_task(path) for path in spec_paths]
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        on_loopback = ipaddress.ip_address(address[0]).is_loopback
        app = create_app(tasks, on_loopback=on_loopback, rate=rate, poll_seconds=poll_seconds)
        listener = socket.create_server(address, family=family, backlog=2_048)
    except OSError as error:
        raise Refusal(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error
    name = f"[{host}]" if ":" in host else host
    stderr.print(f"Listening on http://{name}:{listener.getsockname()[1]}")
    config = uvicorn.Config(app, access_log=False, log_level="warning", timeout_keep_alive=75)
    tracking = following_canaries((task.spec for task in tasks), poll_seconds)
    with tracking, suppress(KeyboardInterrupt):  # how a server is meant to end
        uvicorn.Server(config).run([listener])


@keys.command()
def add(
    spec_path: SpecPath,
    shop: Annotated[
        str | None, typer.Option(help="The only shop that the key may act for.")
    ] = None,
    all_shops: Annotated[
        bool, typer.Option("--all-shops", help="Create an operator's key, valid for every shop.")
    ] = False,
) -> None:
    """Create an API key and print it. From then on the server requires a key, on localhost too."""
    shop = (shop or "").strip() or None
    if all_shops == bool(shop):
        raise Refusal("Give either --shop SHOP or --all-shops.")
    print(_keys(spec_path).add(shop))
    stderr.print("Save this key now. Only its hash is stored, so it cannot be shown again.")


@keys.command("list")
def list_keys(spec_path: SpecPath) -> None:
    """Show each key's id and shop."""
    for key in _keys(spec_path).listed():
        state = "revoked" if key.revoked else "valid  "
        stdout.print(
            key.key_id, f"{key.created:%Y-%m-%d}", state, printable(key.shop_id or "(all shops)")
        )


@keys.command()
def revoke(
    spec_path: SpecPath,
    key_id: Annotated[str, typer.Argument(metavar="ID", help="The key's id, from `keys list`.")],
) -> None:
    """Revoke an API key, with immediate effect."""
    _keys(spec_path).revoke(key_id)
    stdout.print(f"{key_id} is revoked.")


def _keys(spec_path: Path) -> "Keys":
    from askahead.database.connection import Database
    from askahead.database.keys import Keys

    return Keys(Database(load_task(spec_path).spec.database))
