import math

import pytest
from records import pool


def result(method, mean, factor, games=None):
    interval = [mean / factor, mean * factor]
    return {"method": method, "mean_lines": mean, "ci95": interval, "games": games}


def test_equal_seeds_narrow_the_interval_by_the_root_of_their_number():
    pooled = pool([result("splitting", 100, math.e)] * 4)
    assert pooled == pytest.approx((100, 100 / math.exp(0.5), 100 * math.exp(0.5)))


def test_a_seed_that_met_a_rare_death_decides_the_figure_and_its_interval():
    pooled = pool([result("splitting", 1e9, 1.1)] * 2 + [result("splitting", 10, 5)])
    assert pooled == pytest.approx((30, 6, 150))


def test_played_games_count_alike():
    mean, _, _ = pool([result("play", 10, 2, games=30), result("play", 50, 2, games=10)])
    assert mean == 20
