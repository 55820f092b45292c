"""The server's database: its log, the shops' knowledge and the keys. SQLite or PostgreSQL."""
