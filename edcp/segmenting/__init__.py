"""Masks for a folder of unlabelled scans: the work behind `edcp segment`."""
