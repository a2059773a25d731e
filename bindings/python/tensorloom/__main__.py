"""tensorloom-cli, as the wheel brings it."""

import signal
import sys

from ._engine import core


def main() -> int:
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    return core.main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
