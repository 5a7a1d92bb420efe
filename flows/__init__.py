"""The experiment's order of events, and the Prefect server, schedules and supervision around it."""
