"""Pooling and positions, on any grid."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.layout.pooling import Grid, mrope_positions, pool_embeddings

grids = st.builds(Grid, st.integers(1, 13), st.integers(1, 13))


@given(grids, st.sampled_from([1, 2, 4]))
def test_each_pooled_token_is_the_mean_of_its_window(grid, pool):
    cells = torch.arange(2.0 * grid.tokens).view(*grid, 2) ** 1.5
    windows = [
        cells[row : row + pool, column : column + pool].mean((0, 1))
        for row in range(0, grid.rows, pool)
        for column in range(0, grid.columns, pool)
    ]
    assert len(windows) == grid.pooled(pool).tokens
    torch.testing.assert_close(
        pool_embeddings(cells.flatten(0, 1), grid, pool), torch.stack(windows)
    )


@given(grids, st.integers(1, 3))
def test_a_grid_is_found_from_its_patches(grid, merge):
    assert Grid.of(grid.tokens, (merge * grid.rows, merge * grid.columns)) == grid


@given(grids, grids)
def test_text_goes_on_from_the_highest_position(first, second):
    start = 3 + first.tokens + 2
    positions = mrope_positions(start + second.tokens + 1, {3: first, start: second})
    for index in (3 + first.tokens, start + second.tokens):
        assert positions[:, index].tolist() == [positions[:, :index].max() + 1] * 3
