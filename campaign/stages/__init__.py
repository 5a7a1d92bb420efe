"""Follow-up stages: where each measures, which are due, and the campaigns that measure them."""
