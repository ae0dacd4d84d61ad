"""What runs inside the Python interpreter of the sandbox."""
