"""The nightly DAG."""
