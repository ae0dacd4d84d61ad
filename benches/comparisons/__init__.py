"""The comparisons that `speed.py` and `serve.py` run."""
