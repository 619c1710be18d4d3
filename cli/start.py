"""Where the process begins. It imports nothing slow before it can answer Ctrl-C in one line."""

import signal
import sys


def main() -> None:
    try:
        from .main import main as run_command

        run_command()
    except KeyboardInterrupt:
        print("Error: stopped before anything was done", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The work is over, and Python's own exit must not be torn.
