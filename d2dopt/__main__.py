"""``python -m d2dopt``."""

import sys

from d2dopt.cli import main

if __name__ == "__main__":
    sys.exit(main())
