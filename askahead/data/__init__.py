"""Users' files in, typed and checked tables out."""
