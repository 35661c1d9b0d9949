"""Ways to run a network. Each is checked against the model as it is written."""
