"""Creating the server's tables."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from askahead.database.connection import Database
from askahead.database.tables import metadata
from askahead.errors import Refusal


def test_the_migrations_make_the_tables_however_many_start_at_once(database):
    with ThreadPoolExecutor(4) as pool:
        opened, *_ = pool.map(Database, [database] * 4)
    with opened.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(Refusal, match="from a later askahead"):
        Database(database)
