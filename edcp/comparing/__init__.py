"""Which method helps on a user's labelled cases: the work behind `edcp compare`."""
