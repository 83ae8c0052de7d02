"""Many small torch jobs side by side, each on one thread."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from .._extras import require

_CHANGING_THREADS = threading.Lock()


def run_on_threads(task: Callable[[int], None], items: Iterable[int], limit: int | None) -> None:
    """Run `task` on each item, on as many threads as torch would use, or at most `limit`."""
    torch = require("torch", "torch")
    with _CHANGING_THREADS:
        n_workers = torch.get_num_threads()
    if n_workers == 1:
        for item in items:
            task(item)
        return
    n_workers = min(n_workers, limit or n_workers)

    with ThreadPoolExecutor(n_workers, initializer=_go_serial) as executor:
        # A short queue keeps memory flat, and lets an error or Ctrl-C end the run at once.
        pending: deque[Future] = deque()
        for item in items:
            pending.append(executor.submit(task, item))
            if len(pending) > 2 * n_workers:
                pending.popleft().result()
        for future in pending:
            future.result()


def _go_serial() -> None:
    """Hold torch to one thread, for the calling thread alone."""
    torch = require("torch", "torch")
    with _CHANGING_THREADS:
        default = torch.get_num_threads()
        torch.set_num_threads(1)
        # That also changed the default for new threads. Only another thread can put it back.
        restorer = threading.Thread(target=torch.set_num_threads, args=(default,))
        restorer.start()
        restorer.join()
