"""Alembic's scripts. A released one is never edited: a change gets a new one."""
