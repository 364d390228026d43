import itertools
import re
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import metrics

import streamregret as sr
from streamregret.export import page
from streamregret.export.candidates import LEADERS
from streamregret.export.charts import value_axis
from streamregret.export.figures import COLOURS, Figures
from streamregret.export.periods import SERVED, best_sequence
from streamregret.export.reader import DutyCycle, ReportReader
from streamregret.regret.report import wording
from streamregret.runtime.batches import Partition
from streamregret.runtime.status import Status
from tests.export.tools import HOSTILE, START, Read, Resumed, logged, promoted, read_live, tracked


def live(source, stream=None, window=None):
    return read_live(source, stream, window).text


def every_page(model):
    saved = page.saved(Status({"default": model}))
    return read_live(model), Read(saved), Read(model.report()._repr_html_())


def fallen_silent(column):
    """In mid-alarm, and for longer than its window."""
    monitor, rng = sr.MonitorRegressor("live", windows=(200,)), np.random.default_rng(0)
    for t, (a, b) in enumerate(rng.standard_normal((1600, 2)).tolist()):
        assert t != 400 or monitor.report().headline.state == "losing"
        forecasts = {"live": 5 * a, "new": b} | ({column: None} if t >= 400 else {})
        monitor.learn_one(forecasts, 0.0)
    return monitor


def points(shape):
    return np.array(re.findall(r"-?[\d.]+", shape.path.removesuffix("h0")), float).reshape(-1, 2)


def test_a_losing_verdict_says_to_whom_since_when_and_by_how_much():
    tracker = tracked(worse_from=1280)
    alert, text = tracker.report().alert, live(tracker)
    assert "What is served is losing to a. Since 2023-11-15 19:33 UTC round 1,281" in text
    assert "The alarm counts only the rounds since it began" in text
    assert f"By {alert.lift:.0%} less loss with it Extra loss {alert.regret:.4g}" in text


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: {}, "No rounds yet. No event has arrived."),
        (lambda: sr.BlendRegressor(), "No rounds yet. A round is scored once"),
        (lambda: tracked(5), "It is too early for a verdict."),
        (lambda: tracked(), "is winning. Over 2,000 rounds"),
        (lambda: logged(understated=0.5), "The log fails its audit"),
        (lambda: logged(), "more reward with it"),
    ],
)
def test_each_state_has_its_sentence(make, words):
    assert words in live(make())


@pytest.mark.parametrize(
    ("make", "state", "title"),
    [
        (lambda: tracked(), "ok", "streamregret"),
        (lambda: tracked(5), "undecided", "Undecided"),
        (lambda: tracked(worse_from=1280), "losing", "Losing"),
        (lambda: logged(understated=0.5), "audit_failed", "Audit failed"),
        (lambda: fallen_silent("new"), "silent", "Silent"),
    ],
)
def test_the_verdict_is_the_statement_in_the_headline_s_colour(make, state, title):
    pages = every_page(model := make())
    for read in pages:
        assert {*read.verdicts} == {state}
        assert all(line in read.text for line in str(model.report().statement).splitlines())
    assert pages[0].text.startswith(title) and pages[1].text.startswith(title)


def test_a_failed_audit_shows_no_estimate():
    for read in every_page(logged(understated=0.5)):
        assert not read.tags & {"table", "svg"} and "Regret" not in read.text


@pytest.mark.parametrize("column", ["live", "new"])
@pytest.mark.parametrize("window", [None, "200"])
def test_silence_leaves_the_charts_of_earlier_rounds(column, window):
    read = read_live(fallen_silent(column), None, window)
    assert read.verdicts == ["silent"] and "Since" not in read.text
    assert "svg" in read.tags and "Regret against each candidate" in read.text


@pytest.mark.parametrize(("make", "sign"), [(tracked, 1), (logged, -1)])
def test_the_leaderboard_has_each_candidate_and_the_only_interval(make, sign):
    report = (model := make()).report()
    text = live(model, window="all")
    assert ("Mean loss" if sign > 0 else "Mean reward") in text
    assert f"What was served {sign * report.windows['all'].loss / report.rounds:.4g}" in text
    for row in report.leaderboard:
        lead = f"{row.lead:+.4g} ({row.lower:+.4g} to {row.upper:+.4g})"
        assert f"{row.candidate} {row.standing} {lead} {sign * row.mean_loss:.4g}" in text
    assert len(re.findall(r"[-+][\d.]+ to [-+]", text)) == len(report.leaderboard)
    for row, (lead, lower, upper) in Figures(report, "all").leaderboard():
        assert lower < lead < upper and (lower > 50, upper < 50) == (row.lower > 0, row.upper < 0)


def test_a_late_joiner_that_leads_the_legend_and_not_the_gauge_is_explained():
    tracker = tracked(900)
    assert "leads here" not in live(tracker)
    tracker.update_many(np.ones(50), {"a": np.ones(50), "b": np.ones(50), "late": np.zeros(50)})
    text = live(tracker)
    assert "late leads here, but static regret is against" in text and "50 of 950 for late" in text
    periods = Figures(tracker.report(), "all").periods
    assert periods[-1].candidate == "late" and periods[-1].start == pytest.approx(900, abs=4)


def test_segments_are_listed_with_the_worst_first():
    parts = {"web": tracked().report(), HOSTILE: tracked(worse_from=1280).report()}
    read = Read(replace(tracked().report(), segments=parts)._repr_html_())
    assert read.rows[-2:] == [HOSTILE, "web"] and "img" not in read.tags
    assert (
        f"{HOSTILE} Losing a {parts[HOSTILE].headline.lift:.0%} 2023-11-15 19:33 2,000" in read.text
    )


def test_who_was_best_includes_what_was_served_and_is_listed():
    tracker, late = sr.RegretTracker(), np.arange(200) >= 150
    tracker.update_many(np.ones(200), {"a": 2.0 - 2 * late}, time=START + 60 * np.arange(200))
    periods = Figures(tracker.report(), "all").periods
    assert [(each.candidate, each.end) for each in periods] == [(SERVED, 150), ("a", 200)]
    for read in every_page(tracker):
        assert "what was served 2023-11-14 22:13 round 1 2023-11-15 00:42 round 150" in read.text


@given(st.integers(1, 5), st.integers(0, 3), st.integers(0, 1000))
def test_the_best_sequence_is_the_best_of_all_with_the_fewest_switches(length, switches, seed):
    def score(path):
        return steps[range(length), path].sum(), -np.count_nonzero(np.diff(path))

    steps = np.random.default_rng(seed).integers(-2, 3, (length, 3)) / 4
    scores = map(score, itertools.product(range(3), repeat=length))
    found = [i for i, start, end in best_sequence(steps, switches) for _ in range(start, end)]
    assert score(found) == max(each for each in scores if -each[1] <= switches)


@pytest.mark.parametrize(
    ("gap", "first"),
    [(1, "22:13:20\nround 1"), (600, "22:13\nround 1"), (86_400, "round 1")],
)
def test_an_axis_has_dates_when_there_are_times(gap, first):
    tracker = sr.RegretTracker()
    tracker.update_many(np.ones(50), {"a": np.zeros(50)}, time=START + gap * np.arange(50))
    assert Figures(tracker.report(), "all").cumulative().x_ticks[0][1:] == ("2023-11-14", first)


def test_a_noise_level_that_is_not_known_is_not_drawn():
    report = tracked().report()
    whole = report.windows["all"]
    kinds = {
        k: replace(getattr(whole, k), noise=None) for k in ("interval", "switching", "dynamic")
    }
    html = replace(report, windows={"all": replace(whole, **kinds)})._repr_html_()
    assert "noise" not in html.partition("</style>")[2].lower()


def test_names_are_told_apart_shown_as_written_and_safe_for_a_terminal():
    long = [f"{'x' * n}{middle}{'y' * n}" for n in (25, 45, 500) for middle in ("north", "south")]
    assert len({*map(wording.name, long)}) == len(long)
    assert max(len(wording.name(name)) for name in long) <= wording.LONGEST_NAME
    for name in "東京\u3000店", "می\u200cروم", "תל אביב", "a\\b":
        assert wording.name(name) == name and name in live(tracked(5, names=[name]))
    acted_on = "\x1b\x9b\n\r\u2028\u202e\u202d\u2066\u2069\u200f\u061c\ud800"
    assert wording.name(acted_on).isascii() and wording.name(acted_on).isprintable()


def test_the_window_shown_first_holds_the_start_of_the_alarm():
    def shown(**settings):
        html = page.live(ReportReader(tracked(windows=(100, 1000), **settings)), None, "unknown")
        return re.search(r'window=(\w+)#windows" aria-current', html)[1]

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


def test_a_stream_that_stands_still_is_marked_stale(monkeypatch):
    now, tracker = [0.0], tracked(10)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    reader = ReportReader(tracker)

    def at(seconds):
        now[0] = seconds
        return Read(page.live(reader, None, None)).text

    assert "stopped" not in at(0)
    assert "This stream has stopped" in (text := at(300)) and "no round for at least 5 min" in text
    assert text.startswith("Stopped") and "Live" not in text
    tracker.update_many(np.ones(20), {"a": np.ones(20)})
    assert "stopped" not in (text := at(310)) and "2 a second" in text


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
    tracker.update_many(np.ones(1000), {"early": 0.5 + late, "late": 2.0 - 2 * late})
    figures = Figures(tracker.report(), "400")
    edges, widths, names, _ = zip(*figures.band(), strict=True)
    assert names == ("early", "late") and [*edges, *widths] == pytest.approx([0, 75, 75, 25], abs=1)

    chart = figures.cumulative()
    shapes = {shape.style: shape for shape in chart.shapes}
    assert shapes["worst"].path == "M0.0 0.0H75.0V100.0H0.0z"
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
    report = monitor.report()
    mae, rmse = (f"{value:.4g}" for value in report.metrics.values())
    served = report.windows["all"].loss / 400
    for read in every_page(monitor):
        assert "img" not in read.tags
        assert f"Serving {HOSTILE}" in read.text and f"{HOSTILE} served now" in read.text
        assert f"What was served {served:.4g} {mae} {rmse} 400" in read.text
        assert re.search(
            f"mean baseline .*? {report.candidate_metrics['mean']['MAE']:.4g}", read.text
        )
        assert "broken failed" in read.text
        assert f"broken first raised ValueError('{HOSTILE}')" in read.text
        assert "2023-11-15 03:12 round 301 by hand 100 previous" in read.text
        assert f"On request, {HOSTILE} replaced previous after round 300." in read.text


@pytest.mark.parametrize(
    ("broken", "cause"), [(5.0, "The alarm fired"), (np.nan, "The served model kept failing")]
)
def test_an_automatic_promotion_stands_out_while_a_window_holds_it(broken, cause):
    def shown():
        html = page.live(ReportReader(monitor))
        return 'served alarmed"' in html, 'class="line promoted"' in html

    monitor = sr.MonitorRegressor("live", windows=(50,), auto_promote=True)
    for t in range(2000):
        monitor.learn_one({"live": 0.1 if t < 1500 else broken, "spare": 0.2}, 0.0)
        if monitor.served == "spare":
            break
    last = monitor.report().rounds
    assert shown() == (True, True)
    for _ in range(50):
        monitor.learn_one({"live": 0.3, "spare": 0.2}, 0.0)
    assert shown() == (False, False)
    assert f"{cause}, so spare replaced live after round {last:,}." in live(monitor)
    monitor.promote("live")
    assert shown() == (False, True)


def test_a_learner_with_no_models_of_its_own_has_no_word_of_them():
    assert not re.search("Serving|who was served", live(tracked()))
    text = live(sr.MonitorRegressor("live"))
    assert "Serving live" in text and not re.search("Leaderboard|who was served", text)


def test_the_leaderboard_says_how_many_it_leaves_out():
    blend = sr.BlendRegressor(metrics=[metrics.MAE()])
    blend.learn_one({n: float(n) for n in range(LEADERS + 5)}, 0.0)
    assert "and 5 more" in live(blend).partition("Last 1,000 rounds")[0]


def test_promotions_may_come_before_any_round_and_in_any_number():
    monitor = sr.MonitorRegressor(lambda x: 0.0)
    monitor.promote("mean")
    assert "1 promotion. " in live(monitor)
    for name in ["last label", "mean"] * 100:
        monitor.promote(name)
        monitor.learn_one({}, 1.0)
    assert "201 promotions. The band runs from round 151" in live(monitor)
