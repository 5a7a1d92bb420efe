"""Drivers that speak Channel Access. pyepics is imported only with `client`."""
