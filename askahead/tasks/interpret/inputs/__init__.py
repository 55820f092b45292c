"""Turns conversations into the model's inputs."""
