"""Ordered parallel maps with bounded memory, and progress bars."""

import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "LOKY_MAX_CPU_COUNT"), "1"
)


def create_progress_bar(
    items: Iterable[Any] | None, description: str, unit: str, total: int | None = None
) -> tqdm:
    """Create a bar that appears after 2 s, and updates every 10 s if stderr isn't a terminal."""
    interval_s = 0.2 if os.isatty(2) else 10.0
    return tqdm(items, desc=description, unit=unit, total=total, delay=2, mininterval=interval_s)


def count_cores() -> int:
    """Return the number of usable cores, allowing for CPU affinity and container limits."""
    from loky import cpu_count

    return int(cpu_count())


def map_in_order[Item](
    submit: Callable[[Item], Any], items: Iterable[Item], max_pending: int
) -> Iterator[Any]:
    """Yield the results of `submit`'s futures in order, with at most `max_pending` queued."""
    pending: deque[Future[Any]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def _limit_library_threads() -> Iterator[None]:
    """Limit OpenCV and BLAS to one thread: their idle threads busy-wait, slowing the pool."""
    import cv2
    from threadpoolctl import threadpool_limits

    previous_thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(previous_thread_count)


def _map_in_pool[Item, Result](
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    with pool:
        yield from map_in_order(lambda item: pool.submit(function, item), items, 2 * count_cores())


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Map a function that releases the GIL, as OpenCV, NumPy and ONNX Runtime do, in order."""
    with _limit_library_threads():
        yield from _map_in_pool(ThreadPoolExecutor(count_cores()), function, items)


def _watch_parent(parent_pid: int) -> None:
    """Terminate this worker if its parent is killed; it would otherwise block indefinitely."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=exit_when_orphaned, daemon=True).start()


def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], min_parallel_items: int
) -> Iterator[Result]:
    """Map a GIL-bound function in order; serially for fewer than `min_parallel_items` items."""
    items = iter(items)
    first_items = list(itertools.islice(items, min_parallel_items))
    if len(first_items) < min_parallel_items or count_cores() == 1:
        return map(function, itertools.chain(first_items, items))
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        count_cores(),
        initializer=_watch_parent,
        initargs=(os.getpid(),),
        env=_SINGLE_THREAD_ENVIRONMENT,
    )
    return _map_in_pool(pool, function, itertools.chain(first_items, items))
