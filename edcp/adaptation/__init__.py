"""The adapter, and the parts that methods are built from."""
