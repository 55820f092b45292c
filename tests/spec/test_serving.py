"""The `serving` section of a spec."""

import pytest

from askahead.errors import Refusal


@pytest.mark.parametrize(
    ("database", "message"),
    [("postgresql://me:hunter2@db/x", "PGPASSWORD"), ("mysql://db/x", "use a postgresql")],
)
def test_a_database_url_with_a_password_is_refused_without_repeating_it(shop, database, message):
    with pytest.raises(Refusal, match=message) as refusal:
        assert shop.configure(serving={"database": database}).task
    assert "hunter2" not in str(refusal.value)
