import re
import subprocess
import sys
import time
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import metrics

import streamregret as sr
from streamregret.export import page
from streamregret.export.charts import value_axis
from streamregret.export.figures import COLOURS, Figures
from streamregret.export.reader import LISTED, DutyCycle, ReportReader
from streamregret.runtime.batches import Partition
from streamregret.runtime.status import Status
from tests.export.tools import HOSTILE, Resumed, logged, promoted, tracked


class Read(HTMLParser):
    """A page's tags, and its words with single spaces between them."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.words = set(), []
        self.feed(re.sub(r"<(style|script).*?</\1>", "", html, flags=re.S))
        self.text = " ".join("".join(self.words).split())
        assert not re.search(r'(d|style)="[^"]*(nan|inf)', html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.words.append(" " if tag in ("dd", "td") else "")

    def handle_data(self, data):
        self.words.append(data)


def live(source, stream=None, window=None):
    return Read(page.live(ReportReader(source), stream, window)).text


def points(shape):
    return np.array(re.findall(r"-?[\d.]+", shape.path.removesuffix("h0")), float).reshape(-1, 2)


def test_a_losing_verdict_says_to_whom_since_when_and_by_how_much():
    tracker = tracked(worse_from=1280)
    alert, text = tracker.report().alert, live(tracker)
    assert "What is served is losing to a. Since 2023-11-15 19:33 UTC round 1,281" in text
    assert f"By {alert.lift:.0%} less loss with it Extra loss {alert.regret:.4g}" in text


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: {}, "No rounds yet. No event has arrived."),
        (lambda: sr.BlendRegressor(), "No rounds yet. A round is scored once"),
        (lambda: tracked(5), "There is not yet enough data for a verdict."),
        (lambda: tracked(), "proved better than what is served. Over 2,000 rounds"),
        (lambda: logged(understated=0.5), "The log fails its audit"),
        (lambda: logged(), "more reward with it"),
    ],
)
def test_each_state_has_its_sentence(make, words):
    assert words in live(make())


def test_the_window_shown_first_holds_the_start_of_the_alarm():
    def shown(**settings):
        html = page.live(ReportReader(tracked(windows=(100, 1000), **settings)), None, "unknown")
        return re.search(r'<main [^>]*window=(\w+)"', html)[1]

    assert [shown(), shown(worse_from=1280), shown(worse_from=500)] == ["100", "1000", "all"]


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("worse_from", [None, 1280])
@pytest.mark.parametrize(
    ("held", "words"), [(0, "no rounds yet"), (1, "only 1 round so"), (30, "only 30 rounds so")]
)
def test_a_window_added_late_says_how_little_it_holds(held, words, worse_from):
    stream = Resumed(held, worse_from=worse_from)
    chosen = live(stream, window="500")
    assert ("Rolling regret over time" in chosen) == (held > 0)
    saved, notebook = page.saved(Status({"default": stream})), stream.report()._repr_html_()
    for text in chosen, Read(saved).text, Read(notebook).text:
        assert f"This window holds {words}" in text and text.count("This window holds") == 1


def test_the_page_does_not_open_on_an_empty_window():
    assert "Summed from round 1,001" in live(Resumed(0))


def test_a_window_as_young_as_its_stream_needs_no_note():
    assert "This window holds" not in live(tracked(5)) + live(sr.RegretTracker())


def test_the_worst_streams_are_listed_first_and_any_can_be_chosen():
    streams = {f"s{n}": tracked(300, seed=n) for n in range(20)} | {"z": tracked(worse_from=900)}
    text = live(streams)
    assert "Stream z What is served is losing" in text and "21 streams, 1 losing" in text
    static = {name: s.report().windows["all"].static.regret for name, s in streams.items()}
    listed = re.findall(r"(\w+) (?:Losing|OK|No verdict) ", text)
    assert listed == sorted(static, key=static.get, reverse=True)[:LISTED]
    best = min(static, key=static.get)
    assert f"Stream {best} " in live(streams, best)
    assert "There is no stream called gone here" in live(streams, "gone")


def test_a_stream_that_stands_still_is_marked_stale(monkeypatch):
    now, tracker = [0.0], tracked(10)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    reader = ReportReader(tracker)

    def at(seconds):
        now[0] = seconds
        return Read(page.live(reader, None, None)).text

    assert "No new round" not in at(0)
    assert "No new round for at least 5 min" in at(300)
    tracker.update_many(np.ones(20), {"a": np.ones(20)})
    assert "No new round" not in (text := at(310)) and "2 a second" in text


def test_one_slow_page_does_not_put_off_the_next(monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: 0.0)
    cycle = DutyCycle(0.01, longest=10)
    assert [cycle.rest(-cost) for cost in (30, 0.02, 0.02, 1, 1)] == [0, 2, 2, 2, 10]


def test_health_shows_the_run():
    status = Status(
        {"default": tracked(10)},
        read=12,
        rejected={"not_json": 2},
        lag={Partition("events", 0): 7},
        checkpoint_age=30.0,
        problem="the broker is down",
    )
    text = live(lambda: status)
    for words in "the broker is down", "Rejected 2 2 not json", "Lag 7 records", "30 s old":
        assert words in text


def test_the_figures_put_things_where_they_happened():
    tracker = sr.RegretTracker(windows=(400,), switches=1)
    late = np.arange(1000) >= 900
    tracker.update_many(np.ones(1000), {"early": 1.0 + late, "late": 2.0 - 2 * late})
    figures = Figures(tracker.report(), "400")
    assert [segment[:3] for segment in figures.band()] == [(0, 75, "early"), (75, 25, "late")]

    chart = figures.cumulative()
    shapes = {shape.style: shape for shape in chart.shapes}
    assert shapes["worst"].path == "M75.0 0.0H100.0V100.0H75.0z"
    line = points(shapes[f"line {figures.colour('late')}"])
    zero, last = chart.y([0, -200])
    assert line[[0, -1]].ravel() == pytest.approx([0, zero, 100, last], abs=0.01)
    assert line[line[:, 1].argmax(), 0] == pytest.approx(75, abs=0.5)
    assert [tick.label for tick in figures.by_length("400").x_ticks][-2:] == ["128", "256"]


def test_of_many_candidates_few_are_drawn_and_the_weights_still_fill_the_figure():
    rng, model = np.random.default_rng(0), sr.BlendRegressor()
    model.learn_predict_many({f"m{i}": rng.random(200) for i in range(40)}, rng.random(200))
    figures = Figures(model.report(), "all")
    layers = [shape for shape in figures.weights().shapes if shape.style != "hint"]
    assert len(layers) == COLOURS + 1 and not points(layers[0])[1:-1, 1].any()
    assert "and 30 more" in Read(model.report()._repr_html_()).text


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("detail", [True, False])
@pytest.mark.parametrize("rounds", [0, 1, 2, 70])
@pytest.mark.parametrize("loss", [0.0, 1e-300, 1e200, None])
def test_a_notebook_draws_any_report_with_names_as_text(loss, rounds, detail):
    tracker = sr.RegretTracker(windows=(1, 20, "1h"))
    for t in range(rounds):
        tracker.update(0.0, {HOSTILE: loss, ("a", 1): loss and -loss}, time=t)
    read = Read(tracker.report(detail)._repr_html_())
    assert not read.tags & {"img", "script", "html"}
    drawn = rounds > 0 and loss is not None
    assert (HOSTILE in read.text) == drawn
    assert ("svg" in read.tags) == (drawn and detail)


def test_every_kind_of_learner_draws():
    rng = np.random.default_rng(0)
    models = [sr.BlendClassifier(), sr.MonitorRegressor("a"), sr.AdaptiveRegressor()]
    policy = sr.AdaptiveBandit(seed=1)
    for a, b, y in rng.random((40, 3)).tolist():
        policy.update(policy.pull(["a", "b"]), float(y > 0.5))
        for model in models:
            model.learn_one({"a": a, "b": b}, y > 0.5)
    texts = [Read(model.report()._repr_html_()).text for model in (*models, policy)]
    assert all("Regret against each candidate" in text for text in texts)
    assert ["who was trusted" in text for text in texts] == [True, False, True, True]


@given(st.lists(st.floats(), min_size=1, max_size=3), st.integers(3, 5))
def test_an_axis_holds_its_values_and_zero(values, steps):
    scale, ticks = value_axis(values, steps)
    assert ((scale(values) >= 0) & (scale(values) <= 100)).all()
    assert "0" in [tick.label for tick in ticks] and len(ticks) <= 2 * steps


def test_a_collector_alone_imports_no_templates():
    code = "import sys, streamregret as sr; sr.RegretCollector({}); print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_monitor_s_models_and_promotions_are_on_every_kind_of_page():
    monitor = promoted(HOSTILE)
    report, status = monitor.report(), Status({"default": monitor})
    mae, rmse = (f"{value:.4g}" for value in report.metrics.values())
    mean = report.windows["all"].candidates["mean"].regret, report.candidate_metrics["mean"]["MAE"]
    pages = page.live(ReportReader(monitor), None, None), page.saved(status), report._repr_html_()
    for read in map(Read, pages):
        assert "img" not in read.tags
        assert f"Serving {HOSTILE}" in read.text and f"{HOSTILE} served now" in read.text
        assert f"What was served {mae} {rmse} 400" in read.text
        assert "mean baseline {:+.4g} {:.4g}".format(*mean) in read.text
        assert f"broken first raised ValueError('{HOSTILE}')" in read.text
        assert re.search(r"round 301\D*2023-11-15 03:12 UTC by hand 100 previous", read.text)


def test_a_learner_with_no_models_of_its_own_has_no_word_of_them():
    assert not re.search("Serving|Models|Who was served", live(tracked()))
    text = live(sr.MonitorRegressor("live"))
    assert "Serving live" in text and not re.search("Models|Who was served", text)


def test_the_table_of_models_says_how_many_it_leaves_out():
    blend = sr.BlendRegressor(metrics=[metrics.MAE()])
    blend.learn_one({n: float(n) for n in range(COLOURS + 5)}, 0.0)
    assert "and 5 more" in live(blend).partition("Last 1,000 rounds")[0]


def test_promotions_may_come_before_any_round_and_in_any_number():
    monitor = sr.MonitorRegressor(lambda x: 0.0)
    monitor.promote("mean")
    assert "1 promotion. " in live(monitor)
    for name in ["last label", "mean"] * 100:
        monitor.promote(name)
        monitor.learn_one({}, 1.0)
    assert "201 promotions. The band runs from round 151" in live(monitor)
