"""Servers on loopback in place of cloud services. Each is held to the service's published API."""
