"""The types of the tables that steps pass to each other."""
