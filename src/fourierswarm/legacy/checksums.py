"""Which files were written with no checksum."""

from fourierswarm.storage import Saved


def predates_checksums(saved: Saved) -> bool:
    """Format 1 had none. Format 2 got them early on, when only picture models were new in it."""
    return saved.format == 1 or (saved.format, saved.kind) == (2, "ImageGenerator")
