"""Tables and figures, made from the rows of runs."""
