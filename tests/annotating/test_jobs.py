import threading

import pytest

from workbench import WorkbenchError
from workbench.annotating.jobs import Jobs


def counting(act):
    def work(progress, hand_over):
        for number in range(6):
            hand_over(lambda number=number: act(number))
        return "end"

    return work


def test_results_are_handed_over_in_order_on_the_thread_that_asks():
    jobs = Jobs()
    seen = []
    jobs.stream(
        "count", counting(lambda number: seen.append((number, threading.current_thread()))), seen.append
    )
    jobs.finish()
    assert seen == [*((number, threading.current_thread()) for number in range(6)), "end"]


def test_a_job_whose_result_cannot_be_taken_stops_there():
    def save(number):
        seen.append(number)
        if number == 1:
            raise WorkbenchError("The disk is full.")

    jobs = Jobs()
    seen = []
    jobs.stream("count", counting(save), seen.append)
    with pytest.raises(WorkbenchError):
        jobs.finish()
    jobs.finish()
    jobs.close()
    assert seen == [0, 1]
