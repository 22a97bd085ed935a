"""Alembic's entry point. The store passes a connection on which it holds the write lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
