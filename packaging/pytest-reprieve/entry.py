"""What pytest loads. Beside the full package, that one's plugin runs, so that it always matches the command."""

try:
    from reprieve import plugin
except ImportError:
    from pytest_reprieve import plugin

__all__ = ["plugin"]
