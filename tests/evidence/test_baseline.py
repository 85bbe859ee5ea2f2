import random

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.perf import TARGETS, read_series, replay
from reprieve.evidence.baseline import NoiseBaseline, Pin
from reprieve.evidence.change_points import find_changes
from reprieve.evidence.trtllm_baseline import TrtllmBaseline

DAY = 86400
figures = st.lists(st.floats(1, 1e6), min_size=5, max_size=60)


def fed(values, baseline=None):
    baseline = baseline or NoiseBaseline(1, 0.03, 5)
    for day, value in enumerate(values):
        baseline.add(value, day * DAY)
    return baseline


def gate_of(baseline, day=0, after_merge=False):
    return baseline.gate(day * DAY, after_merge=after_merge)


def noisy(level, share, count, seed=1):
    chance = random.Random(seed)
    return [chance.gauss(level, share * level) for _ in range(count)]


def test_the_trtllm_rule_gives_its_worked_example_and_is_strict_at_the_limit():
    assert gate_of(fed([100, 110, 90, 120], TrtllmBaseline(-1))).baseline == pytest.approx(106.42, abs=0.005)
    single = fed([100], TrtllmBaseline(-1))
    assert [gate_of(single).fails(value) for value in (90, 89.99)] == [False, True]
    assert [gate_of(single, after_merge=True).fails(value) for value in (95, 94.99)] == [False, True]
    assert gate_of(single, 90).baseline == 100
    assert gate_of(single, 91) is None
    single.add(200, 60)
    assert gate_of(single).baseline == 150
    single.pin = Pin(50, tolerance_after_merge=0.2)
    assert gate_of(single).limit == 45
    assert gate_of(single, after_merge=True).limit == 40


@given(figures, st.sampled_from([1, -1]))
def test_the_trtllm_rule_agrees_with_numpy(values, sign):
    smoothed = [numpy.mean(values[max(0, end - 2) : end + 1]) for end in range(len(values))]
    expected = numpy.percentile(smoothed, 5 if sign > 0 else 95)
    assert gate_of(fed(values, TrtllmBaseline(sign))).baseline == pytest.approx(expected)


@given(figures)
def test_the_gate_is_the_same_in_any_unit_and_either_direction(values):
    gate = gate_of(fed(values))
    assert gate_of(fed([1024 * value for value in values])).limit == pytest.approx(1024 * gate.limit)
    assert gate_of(fed([-value for value in values], NoiseBaseline(-1, 0.03, 5))).limit == pytest.approx(-gate.limit)
    assert not gate.fails(gate.baseline * 1.029)


@pytest.mark.parametrize("name", TARGETS)
def test_real_series_meet_the_targets(corpus, name):
    caught, alarms = replay(NoiseBaseline(1, 0.03, 5), read_series(corpus, name))
    assert caught >= (TARGETS[name][0] or 0), (caught, alarms)
    assert alarms <= TARGETS[name][1], (caught, alarms)


def test_a_regression_never_becomes_the_baseline_until_it_is_accepted():
    baseline = fed([*noisy(100, 0.01, 40), *noisy(110, 0.01, 500)])
    gate = gate_of(baseline)
    assert gate.fails(110)
    assert not gate.fails(100)
    assert baseline.is_known(110, gate)
    assert not baseline.is_known(120, gate)
    baseline.accept(110)
    assert not gate_of(baseline).fails(111)
    assert gate_of(baseline).fails(120)
    assert baseline.drift() is None


@pytest.mark.parametrize("seed", range(20))
def test_a_regression_near_the_limit_is_still_reported_in_one_way_or_the_other(seed):
    baseline = fed([*noisy(100, 0.02, 60, seed), *noisy(108, 0.02, 300, seed + 100)])
    assert gate_of(baseline).fails(108) or baseline.drift()


def test_a_creep_is_a_drift_and_a_gain_raises_the_bar():
    baseline = fed([100 * 1.001**step for step in range(150)])
    assert not gate_of(baseline).fails(116)
    assert baseline.drift().baseline == pytest.approx(100.45, abs=0.01)
    assert fed(noisy(100, 0.02, 2000)).drift() is None
    assert gate_of(fed([100] * 30 + [80] * 30)).fails(90)
    assert not gate_of(fed([100] * 30 + [80] * 3)).fails(100)


def test_zero_and_too_few_values():
    assert not gate_of(fed([0] * 5)).fails(0)
    assert gate_of(fed([0] * 5)).fails(0.001)
    assert gate_of(fed([1] * 4)) is None


@pytest.mark.parametrize("seed", range(10))
def test_change_points_are_found_in_their_places_and_spikes_are_none(seed):
    values = [*noisy(100, 0.01, 80, seed), *noisy(110, 0.01, 50, seed + 50), *noisy(90, 0.01, 20, seed + 99)]
    values[30] = values[100] = values[-1] = 300
    changes = find_changes(values, 0.03)
    assert [(one.position, one.size) for one in changes] == [
        (80, pytest.approx(0.1, abs=0.015)),
        (130, pytest.approx(-0.18, abs=0.015)),
    ]
    assert find_changes(noisy(100, 0.05, 1000, seed), 0.03) == find_changes([5] * 20, 0.03) == []


def test_reverted_breaks_and_gains_do_not_widen_the_gate():
    assert gate_of(fed([*[100] * 20, *[150, 100, 100] * 9])).fails(105)
    assert gate_of(fed([*[100] * 10, *[50] * 10])).fails(85)
    rising = gate_of(fed([value * 0.99**step for step, value in enumerate(noisy(100, 0.003, 100))]))
    assert rising.tolerance < 0.08


def test_usual_spikes_pass_but_never_become_the_level():
    spiky = [*[100] * 20, *[110, 110, 100] * 40]
    assert gate_of(fed(spiky)).baseline == 100
    assert not gate_of(fed(spiky)).fails(110)
    assert gate_of(fed([*spiky, *[110] * 50])).fails(110)
