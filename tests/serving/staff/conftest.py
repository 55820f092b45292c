import pytest

from testkit.staff import Staff


@pytest.fixture
def staff(bot, serve, database):
    """A shop on each kind of database. Its knowledge needs no model."""
    return Staff(serve(bot.configure(serving={"database": database})))
