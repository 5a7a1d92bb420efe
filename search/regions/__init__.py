"""The distinct good regions of a sample, and the networks that say how sure each one is."""
