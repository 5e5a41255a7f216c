"""`python -m ovgpu` is the `ovgpu` command."""

import sys

from ovgpu.cli import main

if __name__ == "__main__":
    sys.exit(main())
