"""The rule that draws and accepts tokens, on a small vocabulary. The noise is seeded."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.checks.sampling import Cutoffs, greedy_scores, noise_key, noisy_scores
from tests.support.sampling import truncated

DRAWS = 40_000
SEEING = torch.tensor([0.45, 0.3, 0.15, 0.07, 0.02, 0.01, 0])
DRAFTS = {
    "close": torch.tensor([0.35, 0.35, 0.1, 0.1, 0.05, 0.03, 0.02]),
    "reversed": SEEING.flip(0),
    "sure of a rare token": torch.eye(7)[4],
    "sure of an impossible one": torch.eye(7)[6],
}
ACROSS_SEEDS = torch.tensor([noise_key(seed, 5) for seed in range(DRAWS)])
ALONG_AN_ANSWER = torch.tensor([noise_key(5, index) for index in range(DRAWS)])


def cutoffs(top_k=1 << 30, top_p=1.0, min_p=0.0):
    return Cutoffs(*(torch.tensor([value]) for value in (top_k, top_p, min_p)), top_k)


def scored(probs, keys=ACROSS_SEEDS, cut=None):
    return noisy_scores(probs.expand(len(keys), -1), keys, cut)


def shares(tokens):
    return tokens.bincount(minlength=len(SEEING)) / len(tokens)


def four_deviations(probs):
    return 4 * (probs * (1 - probs) / DRAWS).sqrt()


def assert_drawn_from(tokens, probs):
    assert ((shares(tokens) - probs).abs() <= four_deviations(probs)).all(), shares(tokens)


def sent(draft, tolerance, cut=None):
    drafted, check = scored(draft, cut=cut).best(), scored(SEEING, cut=cut)
    return torch.where(check.accepts(drafted, tolerance), drafted, check.best())


@pytest.mark.parametrize("keys", [ACROSS_SEEDS, ALONG_AN_ANSWER], ids=["seeds", "places"])
@pytest.mark.parametrize(
    "fields",
    [{}, {"top_k": 3}, {"top_p": 0.8}, {"min_p": 0.1}, {"top_k": 2, "top_p": 0.95}],
    ids=str,
)
def test_tokens_are_drawn_from_the_truncated_distribution(keys, fields):
    tokens = scored(SEEING, keys, cutoffs(**fields) if fields else None).best()
    assert_drawn_from(tokens, truncated(SEEING.log(), **fields).softmax(0))


def test_a_token_says_nothing_of_the_next():
    tokens = scored(SEEING, ALONG_AN_ANSWER).best()
    pairs = (tokens * len(SEEING) + tokens.roll(1)).bincount(minlength=len(SEEING) ** 2) / DRAWS
    expected = SEEING.outer(SEEING).flatten()
    assert ((pairs - expected).abs() <= four_deviations(expected)).all()


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("cut", [None, cutoffs(top_k=4)], ids=["whole", "top 4"])
def test_at_tolerance_1_the_draft_changes_nothing(draft, cut):
    assert sent(DRAFTS[draft], 1, cut).equal(scored(SEEING, cut=cut).best())


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("tolerance", [1.5, 2, 10])
def test_no_token_is_more_than_tolerance_times_as_likely(draft, tolerance):
    bound = (tolerance * SEEING).clamp(max=1)
    assert (shares(sent(DRAFTS[draft], tolerance)) <= bound + four_deviations(bound)).all()


@pytest.mark.parametrize("tolerance", [2, 10])
def test_a_draft_that_insists_on_a_token_comes_close_to_the_bound(tolerance):
    chance = tolerance * SEEING[4] / (tolerance * SEEING[4] + 1 - SEEING[4])
    share = shares(sent(DRAFTS["sure of a rare token"], tolerance))[4]
    assert abs(share - chance) < four_deviations(chance)


def test_no_tolerance_lets_through_a_token_that_is_cut_off():
    assert sent(DRAFTS["reversed"], 1e30, cutoffs(top_k=3)).max() == 2


def test_the_noise_follows_the_token_and_not_its_rank():
    before, after = torch.tensor([0.41, 0.39, 0.2]), torch.tensor([0.39, 0.41, 0.2])
    first, second = (scored(probs, cut=cutoffs(top_k=2)).best() for probs in (before, after))
    assert (first == second).float().mean() > 0.95


def test_a_greedy_token_passes_within_the_logarithm_of_the_tolerance():
    logits = torch.tensor([3, 3, 3.01 - math.log(2), 2.99 - math.log(2), -math.inf])
    check, every_token = greedy_scores(logits.expand(5, -1)), torch.arange(5)
    assert check.accepts(every_token, 2).tolist() == [True, True, True, False, False]
    assert check.accepts(every_token, 1).tolist() == [True, False, False, False, False]


rows = st.fixed_dictionaries(
    {
        "top_k": st.sampled_from([1, 3, 20, 1 << 30]),
        "top_p": st.sampled_from([0.01, 0.5, 0.9, 0.99]),
        "min_p": st.sampled_from([0.0, 0.05, 0.5]),
    }
)


@given(st.lists(rows, min_size=1, max_size=4), st.integers(0, 1000), st.sampled_from([0.3, 1, 4]))
def test_each_row_of_a_batch_has_its_own_cutoffs_and_the_same_noise(batch, seed, sharpness):
    logits = torch.randn(len(batch), 50, generator=torch.Generator().manual_seed(seed))
    log_probs, keys = (sharpness * logits).log_softmax(-1), ACROSS_SEEDS[: len(batch)]
    columns = [torch.tensor([row[name] for row in batch]) for name in ("top_k", "top_p", "min_p")]
    cut = noisy_scores(log_probs.exp(), keys, Cutoffs(*columns, int(columns[0].max())))
    whole = noisy_scores(log_probs.exp(), keys, None).values
    for n, row in enumerate(batch):
        expected = whole[n].masked_fill(truncated(log_probs[n], **row).isinf(), -math.inf)
        actual = torch.full_like(expected, -math.inf).scatter(0, cut.ids[n], cut.values[n])
        torch.testing.assert_close(actual, expected)
