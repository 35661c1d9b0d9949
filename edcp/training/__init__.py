"""Training a network on one source domain."""
