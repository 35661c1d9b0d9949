"""Which reference mask belongs to which input: by their names, or by a list."""
