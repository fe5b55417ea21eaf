"""The hexa-lab command as the lab's child. It ends with the lab, however the lab ends."""

import os
import signal
import threading
import time

_GRACE = 15


def _follow_the_lab() -> None:
    """The lab holds the other end of standard input, and writes to it only to let go."""
    if not os.read(_from_lab, 1):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(_GRACE)
        os._exit(1)


if __name__ == "__main__":
    _from_lab = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A task that reads its input finds it empty.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_follow_the_lab, daemon=True).start()
    from hexa_tui.cli.main import main

    main()
