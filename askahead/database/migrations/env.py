"""Alembic's entry point, which migrates over the connection that `Database` passes in."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
