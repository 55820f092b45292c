"""Chooses the turns that are worth a person's label, audits the labels, and applies new ones."""
