"""The work of each pipeline step, and the run's record that the steps share."""
