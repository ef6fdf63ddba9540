"""Entry point of the sparsa command. It is outside the package so that startup does not import NumPy."""

import os
import signal
import sys


def main() -> None:
    # Python ignores SIGPIPE, and a program that it starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "sparsa", "sparsa"), ["sparsa", *sys.argv[1:]])
