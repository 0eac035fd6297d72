"""What a server's limits mean for a real job."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from harness import python, run, serve
from opjudge import Judge

GIB = 1 << 30


def test_jobs_that_together_need_more_than_the_memory_lose_nothing(tls):
    job = python("import torch\nfor i in range(8): torch.full((2 << 20,), float(i)).neg()")
    with (
        serve(tls, "results.db", "--workers=1", "--memory=36MiB") as server,
        ThreadPoolExecutor() as pool,
    ):
        results = list(pool.map(lambda _: run(job, *server.flags), range(2)))
    assert [result.status for result in results] == [0, 0], results


def test_a_call_past_max_call_is_skipped_and_its_neighbour_is_judged(tls):
    with (
        serve(tls, "results.db", "--workers=1", "--max-call=1MiB") as server,
        Judge(server.address, tls) as judge,
    ):
        large, small = torch.ones(1 << 20), torch.ones(4)
        with judge.capture():
            large.neg(), small.neg()
    assert [verdict.status for verdict in judge.verdicts()] == ["skip", "pass"]


@pytest.mark.skipif(
    not os.environ.get("OPJUDGE_LARGE_TESTS"),
    reason="takes 16 GiB of memory; set OPJUDGE_LARGE_TESTS=1",
)
@pytest.mark.parametrize("remote", [False, True], ids=["embedded", "remote"])
def test_a_tensor_of_5_gib_is_judged(tls, remote):
    # Fresh pages read as zeros and cost nothing, so only the last value decides the result.
    x = torch.empty(5 * GIB // 4)
    x[-1] = 7
    with contextlib.ExitStack() as stack:
        where = ()
        if remote:
            where = stack.enter_context(serve(tls, "results.db", "--workers=1")).address, tls
        judge = stack.enter_context(Judge(*where))
        with judge.capture():
            assert x.amax().tolist() == 7
    judged = {(verdict.op, verdict.status) for verdict in judge.verdicts()}
    assert judged == {("aten::amax", "pass")}, judge.verdicts()
