"""The `rightshape` command."""

import signal
import sys

from . import _native
from ._parser import PARSER, PARSER_ARGUMENTS


def main() -> None:
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["rightshape", *sys.argv[1:]], PARSER, PARSER_ARGUMENTS))


if __name__ == "__main__":
    main()
