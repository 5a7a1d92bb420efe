"""The Gaussian process: priors, their fitters, the posterior, and what is believed from it."""
