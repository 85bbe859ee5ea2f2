"""What pytest loads. Beside the full package, that one's plugin runs, so that it always matches the command."""

try:
    from reprieve import plugin
except ImportError:
    plugin = None
# Once uninstalled, it leaves folders with pytest's caches in them, which import as empty packages.
if not hasattr(plugin, "pytest_configure"):
    from pytest_reprieve import plugin

__all__ = ["plugin"]
