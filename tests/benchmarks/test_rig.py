"""The benchmarks measure what they say. Their speed is not tested here."""

from importlib import import_module

from benchmarks.__main__ import AREAS
from benchmarks.chart import PAGE, chart
from benchmarks.clusters import app_policies, cluster, deployment, peer, policy
from benchmarks.figures import Figure
from benchmarks.rig import rig


def test_every_area_has_a_title_and_something_to_measure():
    for name in AREAS:
        area = import_module(f"benchmarks.{name}")
        assert area.__doc__
        assert callable(area.measure)


def test_the_chart_shows_the_pages_figures():
    assert PAGE.with_name("images").joinpath("ovn.svg").read_text() == chart() + "\n"
    assert "Add a port" in chart()


def test_a_figure_is_judged_by_its_median():
    samples = [number / 1000 for number in range(1, 102)]
    figure = Figure("x", samples, target=50)
    assert (round(figure.median), round(figure.p99), figure.missed) == (51, 100, True)
    assert not Figure("x", samples, target=52).missed


def test_what_is_timed_reaches_the_switch_and_is_undone():
    wide = policy("ns-0", "wide", {"tier": "web"}, [peer("ns-1", tier="web")])
    with rig(
        [*cluster(20, 2, nodes=2), *app_policies(2), deployment("ns-1", "app-0", 2)]
    ) as running:
        before = running.flow_count()
        for timing in (running.add_pod(0), running.add_and_remove(wide, "networkpolicies")):
            assert 0 < timing.commit < timing.total
        assert running.flow_count() == before
        running.api.apply(wide)
        assert running.flow_count() > before
