"""Whether this machine can be the platform that it is said to be."""

import os

from reprieve.machine import ARCHITECTURES, PLATFORM_VARIABLE, SYSTEMS, Machine, is_gpu_name
from reprieve.machine.scopes import Traits, version_term


def contradiction(machine: Machine) -> str | None:
    """None where nothing speaks against the given name: most names are the user's word."""
    name = machine.given
    if name is None:
        return None
    if (configured := os.environ.get(PLATFORM_VARIABLE)) and configured != name:
        return f"{PLATFORM_VARIABLE} says that this machine is {configured}, not {name}"
    if set(machine.groups.get(name, ())) - {name}:
        return f"{name} is a group of platforms, not one machine's name"
    if version_term(name) and not Traits(set(), machine.versions, True).has(name):
        return f"the tests' interpreter is not {name}; --python names another"
    return impossible_name(name)


def impossible_name(name: str) -> str | None:
    if name in SYSTEMS | ARCHITECTURES and name not in Machine({}).facts:
        return f"this machine is not {name}"
    if is_gpu_name(name):
        from reprieve.machine.gpu import probe_gpu

        if (found := probe_gpu()[0]) != name:
            return f"this machine's GPU is {found}, not {name}" if found else f"this machine has no {name} GPU"
    return None
