"""The commands. Each imports its work when it runs, so that `edcp --help` stays quick."""
