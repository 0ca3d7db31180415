"""The `minolab` command."""

import os
import signal
import sys

from . import _native


def main() -> None:
    # The command handles Ctrl-C itself.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        # The command would set this too, but NumPy has started threads by now.
        os.environ.setdefault("XDG_RUNTIME_DIR", "/nonexistent")
    sys.exit(_native.main(["minolab", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
