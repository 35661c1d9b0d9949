"""Models that other tools made. Each kind can be read from its own files, and built again from its `Origin`."""
