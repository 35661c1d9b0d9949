"""The table of cases: reading it, its masks' labels, its splits, and the store of processed cases."""
