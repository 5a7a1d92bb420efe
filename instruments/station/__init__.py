"""A station that its own Python code drives: a plain function, or bluesky devices."""
