"""Prefect's server: the one that is configured, or else a private one."""
