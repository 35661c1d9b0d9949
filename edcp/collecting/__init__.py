"""A manifest from folders of scans and masks: the work behind `edcp manifest`."""
