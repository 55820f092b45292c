"""Opens a worker's databases, and watches them and their keys."""

import logging
from functools import partial

from askahead.database.trouble import DatabaseTrouble
from askahead.database.watched import WatchedDatabase, file_number
from askahead.errors import AskaheadError
from askahead.serving.key_copy import KeyCopy
from askahead.serving.key_ring import KeyRing
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.polling import Poll
from askahead.serving.team import Team
from askahead.spec.base import Spec

_logger = logging.getLogger("askahead")


class Databases:
    def __init__(self, specs: list[Spec], metrics: PrometheusMetrics, team: Team) -> None:
        self._specs, self._metrics, self._team = specs, metrics, team
        self._copies = {spec.name: KeyCopy(spec) for spec in specs}
        locations = dict.fromkeys(spec.database for spec in specs)
        self._rings = {each: KeyRing(WatchedDatabase(each)) for each in locations}
        self.rings = list(self._rings.values())
        for position, ring in enumerate(self.rings):
            self._open(position, ring)
        for spec in specs:
            try:
                self._copy_keys(spec)
            except AskaheadError as error:  # a store that is only for reading serves all the same
                _logger.debug("%s", error)

    def of(self, spec: Spec) -> WatchedDatabase:
        return self._rings[spec.database].database

    @property
    def has_valid_key(self) -> bool:
        return any(not key.revoked for ring in self.rings for key in ring.known.values())

    def polls(self, seconds: float) -> list[Poll]:
        polls = [Poll(r.database.name, seconds, partial(self._probe, r)) for r in self.rings]
        for spec in self._specs if self._team.number == 0 else ():
            if not self.of(spec).is_sqlite:
                polls.append(Poll(f"{spec.name}'s keys", seconds, partial(self._copy_keys, spec)))
        return polls

    def close(self) -> None:
        for ring in self.rings:
            ring.database.close()

    def _open(self, position: int, ring: KeyRing) -> None:
        path = ring.database.location
        if self._team.first_file(position) not in (None, file_number(path)):
            raise DatabaseTrouble.of_moved(path)  # a new worker must not begin an empty database
        try:
            self._probe(ring)
        except DatabaseTrouble as error:
            # Without a copy of the keys, nobody can tell who may call, or if the URL is right.
            read = [self._copies[spec.name].read() for spec in self._users_of(ring)]
            if not (copies := [each for each in read if each is not None]):
                raise
            # A `keys` command updates only its own spec's copy, so a revocation in any one counts.
            pairs = (pair for copy in copies for pair in copy.items())
            ring.known = dict(sorted(pairs, key=lambda pair: pair[1].revoked))
            _logger.error("Starting with the store's copy of the keys. %s", error)
        self._team.first_file(position, file_number(path))

    def _probe(self, ring: KeyRing) -> None:
        try:
            ring.database.probe(ring.refresh)
        finally:
            for spec in self._users_of(ring):
                self._metrics.database_down.labels(spec.name).set(bool(ring.database.outage))

    def _copy_keys(self, spec: Spec) -> None:
        if not self.of(spec).outage:
            self._copies[spec.name].save(self._rings[spec.database].known)

    def _users_of(self, ring: KeyRing) -> list[Spec]:
        return [spec for spec in self._specs if spec.database == ring.database.location]
