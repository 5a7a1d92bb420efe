"""The steps of an experiment, as Prefect tasks, and the rules by which they are retried."""
