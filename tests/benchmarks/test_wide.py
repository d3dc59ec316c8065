"""`wide` times changes that are new, and judges how they grow."""

from benchmarks import shapes, wide
from benchmarks.calls import Caller
from benchmarks.clusters import node, pod
from tests.support.controller import Controller


def test_no_change_is_made_twice_and_none_is_left_behind():
    made = []

    def make(number):
        made.append(number)
        return pod("ns-0", f"new-{number}", "node-1", "app")

    with Controller() as controller:
        controller.api.apply(node(1))
        for call in Caller(controller.api, controller.env).add("a pod", make):
            assert all(call.trial() > 0 for _ in range(2))
        assert controller.api.get("/v1/pods")["items"] == []
    assert made == [1, 2]


def test_a_shape_gives_a_row_for_each_call_at_both_sizes(monkeypatch):
    monkeypatch.setattr(wide, "RUNS", 1)
    rows = wide.measure_shape(shapes.selected_namespace, (2, 20))
    assert [len(row.medians) for row in rows if isinstance(row, wide.Growth)] == [2, 2, 2]


def test_growth_or_a_time_beyond_its_limit_is_missed():
    assert wide.Growth("fixed", False, None, [0.001, 0.004]).missed
    assert not wide.Growth("linear", True, 100, [0.001, 0.004]).missed
    assert wide.Growth("linear", True, 100, [0.02, 0.2]).missed
