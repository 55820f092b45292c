"""One KFP component in each file. Each declares its artifacts and calls a step in `night`."""
