"""The commands that run the server and manage its API keys."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from askahead.cli.options import SpecPath
from askahead.cli.terminal import show_warning
from askahead.errors import AskaheadError, Refusal
from askahead.runners.console import printable, stderr, stdout
from askahead.serving.capacity import default_workers
from askahead.serving.team import MAX_WORKERS, Team
from askahead.spec.base import Spec
from askahead.tasks.lookup import load_task, task_of
from askahead.tracking.updating import following_canaries

if TYPE_CHECKING:
    from starlette.types import ASGIApp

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
    workers: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_WORKERS,
            help="The number of processes. By default one for each allowed core, up to 8.",
        ),
    ] = None,
) -> None:
    """Serve the live models over HTTP, and switch to each new version as it goes live."""
    from askahead.serving.supervisor import supervise
    from askahead.serving.worker import serve_alone, start_logging

    start_logging()
    specs = [load_task(path).spec for path in spec_paths]
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2_048)
    except OSError as error:
        raise Refusal(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error
    on_loopback = ipaddress.ip_address(address[0]).is_loopback
    make_app = partial(_app, specs, on_loopback=on_loopback, rate=rate, poll_seconds=poll_seconds)
    name = f"[{host}]" if ":" in host else host
    announce = partial(stderr.print, f"Listening on http://{name}:{listener.getsockname()[1]}")
    tracking = following_canaries(specs, poll_seconds)
    with listener, tracking, suppress(KeyboardInterrupt):  # how a server is meant to end
        if (workers := workers or default_workers()) > 1:
            supervise(make_app, listener, workers, announce)
        else:
            app = make_app(Team())
            announce()
            serve_alone(app, listener)


def _app(specs: list[Spec], team: Team, **options: Any) -> "ASGIApp":
    """A worker that replaces another gets the same specs, even if their files have changed."""
    from askahead.serving.app import create_app

    return create_app(list(map(task_of, specs)), team, **options)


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
    with _changing_keys(spec_path) as stored:
        print(stored.add(shop))
    stderr.print("Save this key now. Only its hash is stored, so it cannot be shown again.")


@keys.command("list")
def list_keys(spec_path: SpecPath) -> None:
    """Show each key's id and shop."""
    for key in _keys(load_task(spec_path).spec).by_digest().values():
        state = "revoked" if key.revoked else "valid  "
        stdout.print(
            key.key_id, f"{key.created:%Y-%m-%d}", state, printable(key.shop_id or "(all shops)")
        )


@keys.command()
def revoke(
    spec_path: SpecPath,
    key_id: Annotated[str, typer.Argument(metavar="ID", help="The key's id, from `keys list`.")],
) -> None:
    """Revoke an API key. Servers refuse it within two seconds."""
    with _changing_keys(spec_path) as stored:
        stored.revoke(key_id)
    stdout.print(f"{key_id} is revoked.")


def _keys(spec: Spec) -> "Keys":
    from askahead.database.connection import Database
    from askahead.database.keys import Keys

    return Keys(Database(spec.database))


@contextmanager
def _changing_keys(spec_path: Path) -> Iterator["Keys"]:
    from askahead.serving.key_copy import KeyCopy

    spec = load_task(spec_path).spec
    yield (stored := _keys(spec))
    try:
        KeyCopy(spec).save(stored.by_digest())
    except AskaheadError as error:
        show_warning(f"The store's copy of the keys stays old until a server writes it. {error}")
