import threading

import pytest
from threadpoolctl import threadpool_info

from oddsmith.util.threads import in_order


def test_an_interrupt_cancels_the_rest_and_leaves_nothing_behind():
    threads, blas, begun, interrupted = (
        threading.active_count(),
        threadpool_info(),
        [],
        threading.Event(),
    )

    def work(item):
        begun.append(item)
        if item == 0:
            raise KeyboardInterrupt
        interrupted.wait(0.05)

    with pytest.raises(KeyboardInterrupt):
        list(in_order(work, range(1000), threads=2))
    assert len(begun) < 500
    assert (threading.active_count(), threadpool_info()) == (threads, blas)
