"""One module a stage, so that a job imports, and reruns for, only its own code."""
