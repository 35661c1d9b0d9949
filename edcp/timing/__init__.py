"""What `edcp bench` measures."""
