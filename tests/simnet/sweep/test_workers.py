import pytest

from simnet.sweep.workers import LocalWorkers


@pytest.mark.parametrize("count", [1, 2])
def test_a_job_that_kills_its_worker_takes_no_other_with_it(count):
    def work(job):
        import os

        return os._exit(1) if job == 1 else 10 * job

    assert dict(LocalWorkers(count).map(work, range(4))) == {0: 0, 1: None, 2: 20, 3: 30}
