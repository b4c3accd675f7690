from pathlib import Path
from random import Random

import pytest

from lookaway.evaluation import intervals
from lookaway.evaluation.calibration import split
from lookaway.problems.image_sources import ImageSource
from lookaway.problems.keyed import KeyedProblem


def outcomes(both, gained, lost, neither):
    pairs = [(1, 1)] * both + [(1, 0)] * gained + [(0, 1)] * lost + [(0, 0)] * neither
    return [[bool(pair[side]) for pair in pairs] for side in (0, 1)]


def test_wilsons_interval():
    assert intervals.accuracy([True] * 8 + [False] * 2) == pytest.approx((80, 49.0, 94.3), abs=0.05)
    assert intervals.accuracy([False] * 10) == pytest.approx((0, 0, 27.8), abs=0.05)


@pytest.mark.parametrize("count", [20, 200])
@pytest.mark.parametrize(("gain", "loss"), [(0, 0.005), (0.02, 0.05), (0.2, 0.3)])
def test_the_paired_interval_holds_the_truth_nineteen_times_in_twenty(count, gain, loss):
    random, held = Random(0), 0
    for _ in range(600):
        draws = random.choices("gls", [gain, loss, 1 - gain - loss], k=count)
        sample = outcomes(draws.count("s"), draws.count("g"), draws.count("l"), 0)
        _, low, high = intervals.difference(*sample)
        held += low <= 100 * (gain - loss) <= high
    assert held >= 0.93 * 600


@pytest.mark.parametrize(
    ("sample", "said"),
    [
        ((50, 0, 0, 50), "too few problems to tell; about 600 are needed"),
        ((45, 5, 5, 45), "too few problems to tell; about 20,000 are needed"),
        ((500, 0, 0, 500), "loses at most 0.5 points"),
        ((30, 0, 20, 50), "loses more than 0.5 points"),
        ((5000, 0, 50, 4950), "too close to 0.5 points to tell"),
    ],
)
def test_conclusions(sample, said):
    assert intervals.conclusion(*outcomes(*sample), bound=0.5) == said


def test_no_picture_both_chooses_and_confirms():
    items = [
        KeyedProblem(str(n), "", None, [ImageSource("", Path(f"/absent/{n // 3}"))])
        for n in range(60)
    ]
    choosing, checking = ({item.images[0] for item in half} for half in split(items))
    assert (len(choosing), len(checking), choosing & checking) == (10, 10, set())
