"""Copies runs and versions to an MLflow server."""
