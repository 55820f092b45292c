"""The server's database, on SQLite or PostgreSQL: request log, knowledge bases and API keys."""
