"""The parts of `speed.py` and `serve.py`."""
