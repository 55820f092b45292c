"""The JSON documents that are kept in the store, and the rows of the server's log."""
