"""Optional dependencies, and the error that names the extra that brings each."""

from importlib.util import find_spec


def require(package: str, extra: str, purpose: str) -> None:
    """Raise ``ImportError`` with the cure unless `package` is installed."""
    if find_spec(package) is None:
        raise ImportError(
            f"{purpose} needs {package}, which is not installed. "
            f"Install the extra fourierswarm[{extra}]: in a checkout, pip install '.[{extra}]'"
        )
