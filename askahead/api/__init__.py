"""The Python API: nights and predictions from a script or a notebook."""
