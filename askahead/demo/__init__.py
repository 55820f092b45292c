"""A simulated bot to try askahead on."""
