"""`make test` runs this first, so that pytest caches what it compiles of our plugin, xdist and the others.

The tests' own pytest processes write no bytecode, and each would compile those modules again.
"""

import pkgutil
from importlib import import_module

PACKAGES = ("plugin", "config", "machine", "results", "suite", "waivers")


def test_load():
    for name in PACKAGES:
        package = import_module(f"reprieve.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
