"""A relay on loopback in front of the tests' PostgreSQL, which can go down or hang in its place."""

import select
import socket
import threading
from contextlib import suppress

import sqlalchemy as sa

from testkit.programs import free_port


class Relay:
    def __init__(self, database):
        url, self._port = sa.make_url(database), free_port()
        self._target, self.url = (url.host, url.port), str(url.set(port=self._port))
        self._flowing, self._sockets, self._listener = threading.Event(), [], None
        self.up()

    def up(self):
        self._flowing.set()
        if not self._listener:
            self._listener = socket.create_server(("127.0.0.1", self._port))
            threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def hang(self):
        """Connections stay open, and new ones are accepted, but no byte moves."""
        self._flowing.clear()

    def down(self):
        for each in filter(None, [self._listener, *self._sockets]):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener = None
        self._flowing.set()

    def _accept(self, listener):
        with listener, suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(self._target)
                self._sockets += pair
                threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, client, server):
        with client, server, suppress(OSError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                self._flowing.wait()
                if not (data := source.recv(65_536)):
                    return
                (server if source is client else client).sendall(data)
