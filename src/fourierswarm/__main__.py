"""``python -m fourierswarm``."""

from fourierswarm.cli import main

main()
