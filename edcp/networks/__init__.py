"""The source networks and the model file."""
