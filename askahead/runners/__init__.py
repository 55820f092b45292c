"""Runs the pipeline on this machine, in Docker, on Kubeflow or on Vertex."""
