"""`help` is enough to use every public class and function, and shows nothing internal."""

import doctest
import inspect
import pydoc
import re
import subprocess
import sys

import pytest

import streamregret as sr
from streamregret.docstrings import shared
from streamregret.experts.proved import ProvedRule
from streamregret.regret.report import parts, regrets, verdict
from streamregret.regret.report.statement import Statement

REPORTING = "report standing summary"
LEARNING = f"""{REPORTING} learn_one learn_many learn_predict_one learn_predict_many forget clone
    compare_with keep_metrics"""
REGRESSING = f"{LEARNING} predict_one predict_many"
CLASSIFYING = f"{REGRESSING} predict_proba_one predict_proba_many classes_"
MONITORING = "add retire promote served debug_one"
DECIDING = f"""{REPORTING} pull update ranking decide reward forget probabilities register reseed
    learn_logged warm_from"""
WEIGHING = "weigh update observe_error bounds"

# The manual describes these, or the base class's docstring does, or river has them.
METHODS = {
    sr.BlendRegressor: f"{REGRESSING} add retire",
    sr.BlendClassifier: f"{CLASSIFYING} add retire",
    sr.MonitorRegressor: f"{REGRESSING} {MONITORING}",
    sr.MonitorClassifier: f"{CLASSIFYING} {MONITORING}",
    sr.AdaptiveRegressor: REGRESSING,
    sr.AdaptiveClassifier: CLASSIFYING,
    sr.ConvexRegressor: f"{REGRESSING} weights",
    sr.ConvexClassifier: f"{CLASSIFYING} weights",
    sr.ConformalRegressor: f"{REGRESSING} predict_quantiles_one",
    sr.StronglyAdaptive: LEARNING,
    sr.StronglyAdaptiveRegressor: REGRESSING,
    sr.StronglyAdaptiveClassifier: CLASSIFYING,
    sr.BlendRanker: f"{REPORTING} predict_one learn_one forget clone is_contextual",
    sr.AdaptiveBandit: DECIDING,
    sr.AdaptiveContextualBandit: DECIDING,
    sr.Exp3S: DECIDING,
    sr.Decision: "arm propensity",
    sr.RegretTracker: f"{REPORTING} update update_many",
    sr.Allocator: f"{REPORTING} update update_many weights",
    sr.OnlineOptimizer: f"{REPORTING} update point average",
    sr.OffPolicyTracker: f"{REPORTING} update update_many update_list",
    sr.ClickJoin: f"{REPORTING} impression click finish",
    sr.RegretAlarm: "update",
    sr.RegretSummary: "report standing",
    sr.RegretCollector: "collect describe",
    sr.Replica: "decide reward register predict label version staleness collector close",
    sr.Result: "total",
    sr.Report: "standing statement to_dict",
    verdict.Contender: "served_loss",
    sr.experts.Rule: WEIGHING,
    sr.experts.MultiScale: WEIGHING,
    sr.experts.NumPyRule: f"{WEIGHING} score learn",
    ProvedRule: f"{WEIGHING} allot learn convert proved",
    sr.convex.Method: "resize step restart regret bound move clear",
    sr.convex.Domain: "diameter lowest project minimise",
}

EXPORTED = [
    getattr(module, name) for module in (sr, sr.experts, sr.convex) for name in module.__all__
]
REPORT_PARTS = [Statement] + [
    each
    for module in (parts, regrets, verdict)
    for each in vars(module).values()
    if inspect.isclass(each) and each.__module__ == module.__name__ and each is not parts.Findings
]
PUBLIC = [each for each in EXPORTED if not inspect.ismodule(each)] + REPORT_PARTS
CLASSES = [each for each in PUBLIC if inspect.isclass(each)]

# They implement no published method: they are data, plumbing, or the base for one's own.
NO_PAPER = {*REPORT_PARTS, sr.Report, sr.Result, sr.Decision, sr.Comparisons, sr.LogUnavailable}
NO_PAPER |= {sr.MonitorRegressor, sr.MonitorClassifier, sr.Allocator, sr.ClickJoin}
NO_PAPER |= {sr.RegretCollector, sr.experts.Rule, sr.experts.NumPyRule, sr.convex.Method}
NO_PAPER |= {sr.convex.Domain, sr.convex.Ball, sr.convex.Box, sr.convex.Unconstrained}


def each_of(values):
    return pytest.mark.parametrize("public", values, ids=lambda value: value.__name__)


def entries(doc):
    """The names that stand on a line of their own, above an indented description."""
    return set(re.findall(r"(?m)^(\w+)\n    \S", doc))


def parameters(public):
    if inspect.isclass(public) and issubclass(public, Exception):
        return set()
    made_by_init = inspect.isclass(public) and not issubclass(public, tuple)
    return inspect.signature(public.__init__ if made_by_init else public).parameters.keys() - {
        "self"
    }


def own_names(cls):
    """The public names that `dir` lists, apart from those that other libraries define."""
    listed = (name for name in dir(cls) if not name.startswith("_"))
    owners = {name: next(base for base in cls.__mro__ if name in vars(base)) for name in listed}
    return {name for name, base in owners.items() if base.__module__.startswith("streamregret")}


def methods(cls):
    names = next((METHODS[base] for base in cls.__mro__ if base in METHODS), "")
    return {name: getattr(cls, name) for name in names.split()}


@each_of(PUBLIC)
def test_every_parameter_is_described(public):
    assert parameters(public) - {"args", "kwargs"} <= entries(inspect.cleandoc(public.__doc__))


@each_of(PUBLIC)
def test_there_is_an_example(public):
    _, _, rest = inspect.cleandoc(public.__doc__).partition("\nExamples\n--------\n")
    assert doctest.DocTestParser().get_examples(rest)


@each_of([each for each in CLASSES if each not in NO_PAPER])
def test_a_method_cites_its_paper(public):
    assert re.search(r"\nReferences\n-+\n.+ \(\d{4}\)\. \w", inspect.cleandoc(public.__doc__))


@each_of(PUBLIC)
def test_help_sends_the_reader_nowhere_else(public):
    shown = pydoc.render_doc(public, renderer=pydoc.plaintext)
    assert not re.findall(r"\b[Aa]s for\b|\b[Ss]ee `", shown)
    assert not re.findall(r"(?m)^[ |]*\{[\w, ]+}$", shown), "a docstring lacks @shared"


@each_of(CLASSES)
def test_only_documented_names_are_public(public):
    described = {name for base in public.__mro__ for name in entries(inspect.getdoc(base) or "")}
    assert own_names(public) - described <= methods(public).keys() <= own_names(public)


@each_of(CLASSES)
def test_every_method_says_what_it_does_and_what_it_takes(public):
    for name, method in methods(public).items():
        assert (doc := inspect.getdoc(method)), name
        if inspect.isfunction(method):
            assert parameters(method) <= entries(doc) | {*re.findall(r"`(\w+)`", doc)}, name


def test_a_rule_lists_none_of_its_working_state_and_keeps_it():
    rule = sr.experts.Hedge()
    assert not {"regret", "gaps", "reindex", "_fields"} & {*dir(rule), *dir(type(rule))}
    assert rule.gaps == 0
    shown = pydoc.render_doc(type(rule), renderer=pydoc.plaintext)
    assert re.search(r"weigh\([ |\n]*self,[ |\n]*present", shown)


def test_a_shared_description_must_exist():
    def method():
        """Summary.

        {missing}
        """

    with pytest.raises(KeyError, match="missing"):
        shared({})(method)


def test_the_package_imports_without_docstrings():
    code = "import streamregret as sr; sr.Alert, sr.experts, sr.Report; assert not sr.Alert.__doc__"
    subprocess.run([sys.executable, "-OO", "-B", "-c", code], check=True)
