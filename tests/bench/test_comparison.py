"""The arithmetic between timed rounds and verdicts."""

import pytest

from plait.bench.cases import Case, format_size, parse_size
from plait.bench.comparison import Comparison, Round, Target, compare, stand_ins

NEAR, FAR = 100, 500
CASE = Case("allreduce", 8)


def rounds(peer, plait, round_trips=(NEAR, NEAR), count=2):
    return [Round(CASE, {"peer": [peer], "plait": [plait]}, round_trips)] * count


def outcome(launches):
    return {(c.cores, c.peer, c.ratio) for c in compare(launches)}


def ratios(by_size, cores="near", collective="allreduce"):
    return [
        Comparison(Case(collective, size), cores, "plait", 1, "peer", ratio)
        for size, ratio in by_size.items()
    ]


def test_times_are_medians_in_microseconds():
    [result] = compare({"a": rounds(4000, 1000) + rounds(900_000, 10, count=1)})
    assert (result.peer_time, result.time, result.ratio) == (4, 1, 4)


def test_the_best_peer_is_judged_against_the_calls_beside_it():
    # The machine was slow during "b", for both contenders.
    assert outcome({"a": rounds(3000, 1000), "b": rounds(4000, 2000)}) == {("near", "b", 2)}


def test_each_distance_has_its_own_best_peer():
    launches = {
        "a": rounds(2000, 1000) + rounds(8000, 2000, (FAR, FAR)),
        "b": rounds(3000, 1000) + rounds(6000, 2000, (FAR, FAR)),
    }
    assert outcome(launches) == {("near", "a", 2), ("far", "b", 3)}


def test_a_distance_that_the_best_peer_never_met_gets_no_figure():
    launches = {"fast": rounds(2000, 1000), "slow": rounds(9000, 1000, (FAR, FAR))}
    assert outcome(launches) == {("near", "fast", 2)}


def test_a_launch_that_hides_the_usual_distance_is_singled_out():
    launches = {"a": rounds(2000, 1000), "b": rounds(3000, 1000)}
    launches |= {"low": rounds(1000, 1000, (FAR, FAR))}
    assert outcome(launches) == {("far", "low", 1)}
    assert [c.peer for c in stand_ins(launches)] == ["low"]


def test_rounds_during_which_the_cores_moved_are_dropped():
    launches = {"a": rounds(2000, 1000) + rounds(9000, 1000, (NEAR, FAR), count=5)}
    assert outcome(launches) == {("near", "a", 2)}


def test_a_target_holds_for_every_size_in_its_range():
    measured = ratios({8: 1.0, 64: 4.0, 512: 9.0})
    assert Target("", 2).judge(measured).met is False
    assert "8 B" in Target("", 2).judge(measured).measured
    assert Target("", 4, smallest=64).judge(measured).met is True
    assert Target("", 2, smallest=1024).judge(measured).met is None
    assert Target("", 2, "resident").judge(measured).met is None


def test_a_mean_is_geometric_and_each_collective_must_reach_it():
    measured = ratios({8: 1.0, 64: 9.0})
    assert Target("", 2.9, mean=True).judge(measured).met is True
    assert Target("", 3.1, mean=True).judge(measured).met is False
    weak = ratios({8: 2.8, 64: 2.8}, collective="gather")
    assert Target("", 2.9, mean=True).judge(measured + weak).met is False


def test_a_mean_needs_half_of_the_sizes():
    measured = ratios({8: 1.0, 64: 1.0, 512: 1.0}) + ratios({8: 5.0}, "far")
    assert Target("", 2, mean=True, cores="far").judge(measured).met is None


@pytest.mark.parametrize(
    ("text", "shown"), [("508", "508 B"), ("64k", "64 KiB"), ("1024KiB", "1 MiB"), ("4G", "4 GiB")]
)
def test_sizes(text, shown):
    assert format_size(parse_size(text)) == shown
