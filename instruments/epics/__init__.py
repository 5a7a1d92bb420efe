"""Drivers that speak Channel Access. Only `client` imports pyepics."""
