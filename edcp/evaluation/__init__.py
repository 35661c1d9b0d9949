"""Streams of cases, scored one row a case."""
