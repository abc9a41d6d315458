import os
import threading
import time
import weakref

import numpy as np
import pytest

from kortspil.envs.core.threads import in_threads, share_out
from tests.processes import wait_until


def thread_of(_part):
    return threading.get_ident()


def test_all_parts_run_at_once_and_answer_in_order():
    everyone = threading.Barrier(4, timeout=60)
    assert in_threads(lambda part: (everyone.wait(), part)[1], range(4)) == [0, 1, 2, 3]


def test_each_part_keeps_its_thread_from_call_to_call():
    first = in_threads(thread_of, range(3))
    assert first[0] == threading.get_ident()
    assert in_threads(thread_of, range(3)) == first


def test_a_part_may_have_parts_of_its_own():
    def row(tens):
        return in_threads(lambda ones: 10 * tens + ones, range(2))

    assert in_threads(row, range(3)) == [[0, 1], [10, 11], [20, 21]]


@pytest.mark.parametrize("failing", range(3))
def test_an_error_is_raised_once_all_parts_have_ended(failing):
    ended = set()

    def work(part):
        if part == failing:
            raise KeyError(part)
        time.sleep(0.05)
        ended.add(part)

    with pytest.raises(KeyError):
        in_threads(work, range(3))
    assert ended == {0, 1, 2} - {failing}
    assert in_threads(abs, [-1, -2, -3]) == [1, 2, 3]


def test_an_idle_thread_holds_on_to_nothing():
    parts = [np.zeros(1), np.zeros(1)]
    kept = [weakref.ref(each) for each in (*parts, *in_threads(np.copy, parts))]
    del parts
    wait_until(lambda: all(each() is None for each in kept), seconds=10)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks.")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_process_starts_threads_of_its_own():
    in_threads(thread_of, range(2))
    if (child := os.fork()) == 0:
        threading.Timer(30, os._exit, [1]).start()
        os._exit(in_threads(abs, [-1, -2]) != [1, 2])
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(("count", "threads"), [(0, 2), (3, 2), (8, 2), (101, 3), (50, 99)])
def test_every_row_is_shared_out_exactly_once(count, threads):
    visits = np.zeros(count, int)
    share_out(lambda part: np.add(part, 1, out=part), threads, visits, least=4)
    assert visits.tolist() == [1] * count
