"""The `minolab` command."""

import signal
import sys

from . import _native
from ._running import silence_wayland


def main() -> None:
    # The command handles Ctrl-C itself.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The command would do this too, but NumPy has started threads by now.
    silence_wayland()
    sys.exit(_native.main(["minolab", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
