"""The pipeline's configuration, and the jobs that it asks for."""
