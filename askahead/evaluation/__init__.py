"""Scores a candidate on its holdout, and decides whether it passes the gate."""
