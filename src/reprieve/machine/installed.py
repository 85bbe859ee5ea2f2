"""The versions of an interpreter and of its packages. Another interpreter runs this file's text, to tell its own."""

import re
import sys

PYTHON = "python"


def package_key(name: str) -> str:
    """The spelling that `typing_extensions` and `Typing-Extensions` share."""
    return re.sub(r"[-_.]+", "-", name).lower()


def python_version() -> str:
    return "{}.{}.{}".format(*sys.version_info)


def installed_versions() -> dict[str, str]:
    """By name, with Python's among them. No package is imported."""
    from importlib.metadata import distributions

    found = {PYTHON: python_version()}
    for distribution in distributions():
        # Only the head: parsing each package's whole description would take most of the time.
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        name, version = (re.search(rf"(?m)^{field}: *(\S+)", text) for field in ("Name", "Version"))
        if name and version:
            found.setdefault(package_key(name[1]), version[1])  # the first on the path is the one that is imported
    return found
