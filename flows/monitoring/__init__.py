"""What shows a run to people: notices, Prefect's cards and the live page's process."""
