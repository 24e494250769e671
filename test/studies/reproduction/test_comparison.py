from math import nan

import pandas as pd
import pytest

from qiskit_qcnn_noise.studies.reproduction import comparison
from qiskit_qcnn_noise.studies.reproduction.published import Table


@pytest.mark.parametrize(
    ("metric", "paper", "ours", "expected"),
    [
        ("train_loss", (1, nan), (1.24, nan), True),
        ("train_loss", (1, nan), (0.74, nan), False),
        ("train_loss", (1, 0.3), (2.4, 0.4), True),
        ("train_loss", (1, 0.3), (2.6, 0.4), False),
        ("test_score", (0.9, 0.001), (0.919, 0.001), True),
        ("test_score", (0.9, 0.001), (0.921, 0.001), False),
        ("test_score", (0.9, 0.001), (nan, nan), False),
    ],
)
def test_the_rule_of_agreement(metric, paper, ours, expected):
    assert comparison.agrees(metric, paper, ours) is expected


def test_a_miss_is_named():
    table = Table("Table X", ("train_loss",), {0: (1,), 0.5: (2,)}, {0: (0.01,), 0.5: (0.01,)})
    results = pd.DataFrame({"p": [0, 0, 0.5, 0.5], "train_loss": [1, 1.2, 3, 3], "error": None})
    claim = comparison.agreement(results, "p", table)
    assert claim.verdict == "did not hold"
    assert claim.evidence == "1 of 2 values agree; train loss at p 0.5 is 3 against 2."
    first = comparison.side_by_side(results, "p", table).iloc[0]
    assert first.tolist() == ["0", "1.000 ± 0.01", "1.100 ± 0.1"]


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([(1.1, 0.5)], "held"),
        ([(0.2, 0.5)], "inconclusive"),
        ([(-0.9, 0.5)], "inconclusive"),
        ([(0, 0)], "inconclusive"),
        ([(-1.1, 0.5)], "did not hold"),
        ([(52, 16), (0.2, 0.5)], "inconclusive"),
        ([(-52, 16), (0.2, 0.5)], "did not hold"),
        ([(0.2, nan)], "held"),
        ([(nan, nan)], "did not hold"),
    ],
)
def test_an_effect_within_two_standard_errors_of_zero_is_inconclusive(effects, expected):
    assert comparison.verdict(*(comparison.Effect(*each) for each in effects)) == expected


@pytest.mark.parametrize(
    ("seeds", "expected"),
    [
        ([[1, 2, 3], [11, 12, 13.1]], "held"),  # each seed is compared with itself
        ([[1, 2, 3], [1, 2, 1.5]], "inconclusive"),
        ([[1, 3, 2], [1, 3, 2.1]], "did not hold"),
    ],
)
def test_a_trend_must_hold_at_every_step(seeds, expected):
    assert comparison.rising("", pd.DataFrame(seeds)).verdict == expected
