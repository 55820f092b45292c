"""The training loop and the export, shared by every task."""
