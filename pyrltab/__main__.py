"""`python -m pyrltab`."""

import sys

from pyrltab.cli import main

if __name__ == "__main__":
    sys.exit(main())
