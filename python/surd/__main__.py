"""The `surd` command, which `python -m surd` runs too."""

import os
import sys

from surd import _files


def main() -> None:
    """Replaces this process by the command, so that signals and launchers reach it."""
    if absence := _files.absence():
        sys.exit(f"surd: the command is not available: {absence}")
    os.execv(_files.FOLDER / "surd-command", ["surd", *sys.argv[1:]])


if __name__ == "__main__":
    main()
