"""One file a method; `edcp-plus` is in `edcp_plus.py`."""
