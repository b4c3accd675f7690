"""What is concluded from answers, and what is not."""

import pytest

from lookaway.evaluation.arms import OFF, Arm
from lookaway.evaluation.calibration import Calibration
from lookaway.evaluation.effects import as_cells
from lookaway.evaluation.scores import Score, score_all
from radix_ext.policy.profiles import Profile, load_profile

RIGHT, WRONG, CUT = "correct", "incorrect", "truncated"


def trial(verdict, kind=None, text="", seed=None, **counts):
    """With no `counts`, as the first release wrote it."""
    events = [{"at": 1, "kind": kind, "reason": "after"}] if kind else []
    report = {"image_tokens": 9, "kv_reads": 5 if kind else 10, "recomputed_tokens": 0}
    written = {"verdict": verdict, "tokens": 50, "reasoning": "", "text": text}
    return (
        written
        | ({"seed": seed} if seed else {})
        | {"vision": report | counts | {"events": events}}
    )


def score(*groups):
    """Each group is a count, the verdict under `off`, that under the arm, and the arm's event."""
    each = [group[1:] for group in groups for _ in range(group[0])]
    kept = {n: trial(verdict) for n, (verdict, _, _) in enumerate(each)}
    return Score.of({n: trial(*ours) for n, (_, *ours) in enumerate(each)}, kept, bound=0.5)


@pytest.mark.parametrize(
    ("groups", "said"),
    [
        ([(1000, RIGHT, RIGHT, "withdraw")], "loses at most 0.5 points"),
        ([(1000, RIGHT, RIGHT, "reprefill")], "loses at most 0.5 points"),
        ([(900, RIGHT, RIGHT, "withdraw"), (100, CUT, CUT, None)], "loses at most 0.5 points"),
        ([(1000, RIGHT, CUT, "withdraw")], "loses more than 0.5 points"),
        ([(1000, RIGHT, RIGHT, None)], "not tested: it did not act"),
        ([(1000, RIGHT, RIGHT, "reprefill_left_out")], "not tested: it did not act"),
        ([(1000, CUT, CUT, "withdraw")], "not tested: off's answers were cut off"),
        ([(500, CUT, CUT, "withdraw"), (500, RIGHT, RIGHT, None)], "not tested: off's answers"),
        ([(1000, WRONG, WRONG, "withdraw")], "not tested: off got none right"),
        ([(1000, "undecided", "undecided", "withdraw")], "not tested: off got none right"),
        ([(3, RIGHT, RIGHT, "withdraw"), (997, RIGHT, RIGHT, None)], "cannot tell: only 3 of"),
        ([(3, RIGHT, RIGHT, "withdraw"), (997, CUT, CUT, "withdraw")], "cannot tell: only 3 of"),
    ],
)
def test_a_loss_is_ruled_out_only_by_problems_that_could_show_it(groups, said):
    found = score(*groups)
    assert found.conclusion.startswith(said)
    confirmed = Calibration(0.5, {}, Arm.of({"policy": "mvw"}), found).confirmed
    assert not (confirmed and said.startswith("not tested"))


def test_answers_that_a_policy_left_alone_do_not_improve_its_figures():
    kept = {n: trial(RIGHT, text="a") for n in range(5)}
    ours = {
        0: trial(RIGHT, "withdraw", "a", checks=2),
        1: trial(RIGHT, "withdraw", "b", checks=4, rejections=3, dropped_tokens=7),
        2: trial(RIGHT, "withdraw", "b", seed=4),  # Not paired with `off`'s.
        3: trial(RIGHT, text="a"),
        4: trial(RIGHT, text="a"),
    }
    scores = score_all({OFF.name: kept, "ours": ours}, 0.5)
    found = scores["ours"]
    assert (found.acted, found.agreement.value, found.rejections_in_100) == (3, 50, 3)
    assert (found.answers_with_rejections, found.dropped_tokens) == (1, 7)
    header, off, row = as_cells(scores)
    column = header.index("rejections in 100")
    assert (off[column], row[column]) == ("", "3.00")


def test_a_calibrated_tolerance_goes_to_auto(tmp_path):
    chosen = Arm.of({"policy": "checked", "tolerance": 10})
    calibration = Calibration(0.5, {}, chosen, score((1000, RIGHT, RIGHT, "withdraw")))
    before = Profile(format=1, name="Mine", architectures=["Mine"], max_pixels=9, default_after=70)
    (tmp_path / "profile.toml").write_text(calibration.profile_text(before))
    after = load_profile(tmp_path / "profile.toml")
    assert (after.vision, after.default_after) == ({"policy": "auto", "tolerance": 10}, 70)
