"""Prints the modules that the run file has granted."""

import os

FOLDER = "/packages"

for entry in os.listdir(FOLDER) if os.path.isdir(FOLDER) else []:
    name = entry.removesuffix(".py")
    is_module = name != entry or os.path.isfile(f"{FOLDER}/{name}/__init__.py")
    if is_module and name.isidentifier() and not name.startswith("_"):
        print(name)
