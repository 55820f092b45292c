"""The sections of a spec that every task shares."""
