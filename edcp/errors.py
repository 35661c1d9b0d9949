"""The error that users can mend themselves."""


class InputError(ValueError):
    """A file, setting or model cannot be used. The message names it and the cause; commands print no traceback."""
