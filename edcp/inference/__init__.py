"""From a case to a prediction, and the one loop that streams cases."""
