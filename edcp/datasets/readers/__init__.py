"""One reader for each published layout: from its files to cases."""
