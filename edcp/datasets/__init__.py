"""From a data set as it is published to a manifest of cases."""
