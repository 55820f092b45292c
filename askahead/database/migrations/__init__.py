"""Alembic migrations. Never edit a released one: add a new one instead."""
