"""A seeded slice of PyTorch's OpInfo database. evaluate/sweep.py runs all of it."""

import random

import pytest

from evaluate import sweep


@pytest.mark.filterwarnings("ignore")
def test_a_slice_of_all_operators(judge):
    entries = random.Random(0).sample(sweep.load_entries(), 80)
    found = sweep.sweep(judge, entries, samples=2, seed=0)

    assert found.false_alarms() == []
    assert found.crashes() == []
    assert len(found.judged()) >= 0.97 * len(found.operators()) > 80, found.skips()
    assert found.spoiled > 200
    assert len(found.misses) <= 0.02 * found.spoiled, found.misses
    with_helpers = {"aten::_embedding_bag", "aten::_linalg_solve_ex", "aten::log_sigmoid_forward"}
    assert {line.split()[0] for line in found.uncompared} <= with_helpers
