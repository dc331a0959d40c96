"""Run shards on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator

from particlelab.core.errors import InputError
from particlelab.core.parallel import map_in_order

_CONNECT_TIMEOUT_S = 10
_PENDING_TASKS_PER_THREAD = 2
_MIN_PENDING_TASKS = 16


def map_on_cluster[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], scheduler_address: str
) -> Iterator[Result]:
    """Yield ``function(item)`` in order. Dask reschedules the tasks of a worker that fails."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            f"scheduler={scheduler_address} requires Dask. "
            "Install particlelab with its `cluster` extra."
        ) from None
    try:
        client = Client(scheduler_address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Couldn't connect to a Dask scheduler at scheduler={scheduler_address}: {error}"
        ) from None
    with client:
        thread_count = sum(client.nthreads().values())
        max_pending = max(_PENDING_TASKS_PER_THREAD * thread_count, _MIN_PENDING_TASKS)
        try:
            yield from map_in_order(
                lambda item: client.submit(function, item, pure=False), items, max_pending
            )
        except KilledWorker as error:
            raise InputError(
                f"Workers crashed repeatedly on one shard. Increase their memory limit. {error}"
            ) from None
