import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from detector.base.cores import by_rows, core_count, in_parallel, use_cores


def test_a_containers_quota_counts(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib treats it as it does a quota
    assert core_count() == 1


def test_loops_keep_their_order_use_threads_only_when_asked_and_do_not_nest():
    def threads_of_inner_loop(_):
        return set(in_parallel(lambda _: threading.get_ident(), range(4))) - {threading.get_ident()}

    assert not threads_of_inner_loop(0)
    with use_cores(3):
        assert threads_of_inner_loop(0) and not any(in_parallel(threads_of_inner_loop, range(4)))
        np.testing.assert_array_equal(by_rows(np.negative, np.arange(1000)), -np.arange(1000))
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}


def test_a_report_that_raises_cancels_the_rest():
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.05 if item else 0)

    def cancel(done, total):
        raise KeyboardInterrupt

    with use_cores(2), pytest.raises(KeyboardInterrupt):
        in_parallel(work, range(1000), cancel)
    assert len(started) < 500
