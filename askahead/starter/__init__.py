"""From a user's files to a first spec, and the schema that describes every spec."""
