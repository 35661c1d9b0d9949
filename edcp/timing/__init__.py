"""Measuring time and memory, for `edcp bench` and Table 5."""
