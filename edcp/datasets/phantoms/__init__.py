"""Generated scans, written in the layouts of the real sets."""
