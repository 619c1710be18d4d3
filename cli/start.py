"""Where the process begins. It imports nothing slow before it can answer Ctrl-C in one line."""

import gc
import signal
import sys

_OBJECTS_A_COLLECTION = 50_000  # Importing torch makes so many that the usual 700 cost most of a second.


def main() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        from .main import main as run_command

        run_command()
    except KeyboardInterrupt:
        print("Error: stopped before anything was done", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The work is over, and Python's own exit must not be torn.
        gc.freeze()  # Nor need that exit go through them all again.
