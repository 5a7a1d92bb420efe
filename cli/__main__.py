"""`python -m labscout.cli`, the same as `labscout`."""

from . import main

main()
