"""`labscout serve`: keeps the server, the runner and the runs alive."""
