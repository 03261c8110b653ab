"""The command `tirc`."""

import os
import signal
import sys

from . import _native


def main() -> int:
    if sys.argv[1:2] == ["export"]:
        from .frontends import export

        return export.main(sys.argv[2:])
    # Python's handlers would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.run_command_line([b"tirc", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
