"""Where the process begins. It imports nothing slow before it can answer Ctrl-C in one line."""

import gc
import io
import os
import signal
import sys

_OBJECTS_A_COLLECTION = 300_000  # Importing torch makes so many that the usual 700 cost most of a second.


def main() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # Commands share out the cores, and numpy's own threads would spin.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console's code page may lack the corpus's letters.
    try:
        from .main import segtrain

        segtrain(prog_name="segtrain")
    except KeyboardInterrupt:
        print("Error: stopped before anything was done", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The work is over, and Python's own exit must not be torn.
        gc.freeze()  # Nor need that exit go through them all again.
