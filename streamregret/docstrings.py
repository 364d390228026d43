"""The descriptions of parameters that many classes or methods share, each written once.

Under `@shared(TABLE)`, a line of a docstring that lists names in braces is replaced with their
descriptions, so `help` shows them in full.

>>> @shared({"x": "The features.", "y": "The label."})
... def learn(x, y):
...     '''Learn.
...
...     {x, y}
...     '''
>>> print(inspect.getdoc(learn))
Learn.
<BLANKLINE>
x
    The features.
y
    The label.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import TypeVar

Documented = TypeVar("Documented")


def shared(table: Mapping[str, str]) -> Callable[[Documented], Documented]:
    def describe(line: re.Match[str]) -> str:
        texts = {name: inspect.cleandoc(table[name]) for name in line["names"].split(", ")}
        entries = (f"{name}\n{textwrap.indent(text, '    ')}" for name, text in texts.items())
        return textwrap.indent("\n".join(entries), line["indent"])

    def decorate(documented: Documented) -> Documented:
        if doc := documented.__doc__:  # There is none under `python -OO`.
            documented.__doc__ = re.sub(r"(?m)^(?P<indent> *)\{(?P<names>[\w, ]+)}$", describe, doc)
        return documented

    return decorate


TRACKER = {
    "windows": """
        The rolling windows to report on, beside the whole stream. Each is a number of rounds, or a
        span of event time such as "1h" or "7d". Up to 100,000 rounds a window is exact. A longer
        or timed one moves in steps of 1/120 of its length.""",
    "switches": """
        Switching regret compares with the best sequence of candidates in hindsight. This is how
        often that sequence may change candidate, from 0 to 1,000.""",
    "max_candidates": """
        The most candidates to keep track of. Past it, those absent the longest are forgotten.""",
    "alert": """
        An `Alert`, which sets how much better a candidate must be to raise the alarm, and how
        rare false alarms must be. None means 5% better, and at most one in a million rounds.""",
    "comparisons": """
        A `Comparisons`, to report further kinds of regret, such as swap regret. None gives the
        usual four: static, interval, switching and dynamic.""",
}
"""For the constructor of whatever has a `report`."""

LEARNER = TRACKER | {
    "max_pending": """
        The most predictions to remember while their labels are on the way. Past it, the oldest
        expire, and their labels are learnt from but not scored.""",
    "metrics": """
        River metrics, such as `[metrics.MAE()]` or `[metrics.Accuracy()]`. The report has each of
        them for the served predictions and for every candidate.""",
    "rule": """
        A rule from `streamregret.experts`, which sets the weights of the blend. It is cloned. None
        gives `MultiScale`, which has nothing to tune.""",
    "auto_promote": """
        Whether to serve the best challenger automatically, when the alert fires or when the served
        model fails 32 times in a row. A baseline is never chosen.""",
    "challengers": """
        Models to measure regret against, in a list or a dict by name. They are never served. River
        models are trained. Fitted scikit-learn models and functions of the features are not.""",
    "last_label": """
        Whether to add an inner model that repeats the latest label. It earns weight only where
        labels come in runs.""",
    "max_features": """
        The most features to remember, where each distinct text counts as one. Past it, those
        absent the longest are forgotten.""",
    "method": """
        The optimiser, from `streamregret.convex`, with the domain of the weights. It is cloned.
        None gives an unconstrained `AdaGrad`.""",
    "average": """
        Whether to predict with the mean of all the weights so far, in place of the latest. That
        suits examples that are independent samples. The other of the two is a candidate.""",
    "intercept": "Whether to fit an intercept. On a `Simplex` there is never one.",
}

REGRESSOR = LEARNER | {
    "loss": """
        "squared", "absolute", "pinball:0.9" for the 0.9 quantile, a river regression loss, or a
        function of the label and the prediction.""",
}

CLASSIFIER = LEARNER | {
    "loss": """
        "log", "brier", "0-1", a river binary loss, river's `CrossEntropy`, or a function of the
        label and a dict of probabilities by class.""",
    "classes": """
        The possible labels. With None they are added as they appear. With two, a forecast that is
        one number is the probability of the second. Once they are given, a feature may also be a
        vote for a class, or one class's probability under a name such as "bookie.H".""",
}

RESTARTED = LEARNER | {
    "model": "A river model or pipeline. It is trained in place, and clones of it are started.",
    "loss": """
        For a regressor "squared", "absolute" or "pinball:0.9". For a classifier "log", "brier" or
        "0-1". A river loss, or a function of the label and the prediction, also works. None gives
        the squared or the log loss.""",
}

POLICY = TRACKER | {
    "seed": """
        Makes the draws repeatable, also across `save` and `load`. With None, every copy of the
        policy draws independently and gives its decisions ids of its own.""",
    "max_pending": """
        The most decisions that can wait for a reward. Past it, older ones expire at random.""",
    "max_arms": "The most arms to remember. Past it, those rewarded longest ago are forgotten.",
    "exploration": """
        The share of decisions to draw uniformly, from 0 to 1. It costs reward, and gives tighter
        estimates for arms that are rarely shown.""",
    "max_challengers": """
        The most arms to measure regret against at once: those shown most, and others in turn. Each
        is a candidate in the report, which stands for always showing that arm.""",
}

METHOD = {
    "domain": """
        The set in which the point must stay: a `Ball`, a `Box`, the `Simplex` or `Unconstrained`.
        None gives `Unconstrained()`.""",
}
"""For the methods of `streamregret.convex`."""

ROUND = {
    "time": """
        The event time: a datetime, ISO 8601 text or a Unix timestamp. It is needed only if a
        window or the alert's budget is a span of time.""",
    "segment": """
        The name of a slice of the traffic, such as "mobile". The round then also counts in
        `report().segments[segment]`.""",
    "path": """
        A candidate's name, or a dict of weights by candidate, to compare with from this round
        until another is given. The regret is `report().windows["all"].path`.""",
    "detail": """
        False is several times quicker. It leaves out the noise levels, the worst stretches by
        length, the timelines and the rolling windows' best sequences.""",
}
"""For the methods that take one round, and for `report`."""

PREDICTING = ROUND | {
    "x": "The features, as a dict.",
    "id": """
        Any hashable value that names this prediction. Give the same one to `learn_one`, and the
        label finds its prediction however late it comes.""",
    "keywords": "Passed on to each model that takes them.",
    "user": "The user's id.",
    "item": "The item's id.",
}

LEARNING = PREDICTING | {
    "y": "The label.",
    "id": "The id that the prediction was given. With None, it is found by its features.",
    "w": "The sample weight. It multiplies the round's losses, and goes to models that take one.",
}

BATCH = {
    "X": "The features: a pandas, polars or Arrow frame, or a dict of columns.",
    "y": "The labels, one for each row.",
    "id": "A column of ids, by which each label finds its prediction however late it comes.",
    "time": "A column of event times. Only a window or a budget that is a span of time needs them.",
    "w": "The sample weights: a column, or one number for all rows.",
    "segment": "A column of segment names, or one for all rows, for `report().segments`.",
    "path": """
        Weights to compare with, as a frame or a dict with a column for each candidate. The regret
        is `report().windows["all"].path`.""",
    "losses": """
        A frame or a dict with a column of losses for each candidate, or a matrix with a row for
        each round. NaN means that the candidate is absent.""",
}
"""For the methods that take many rounds."""

DECIDING = ROUND | {
    "arm_ids": """
        The arms on offer, which may differ each time: a list of ids, a dict of features by id, or
        None for every registered item.""",
    "context": "The user's features, as a dict. Only a contextual policy reads them.",
    "k": "How many arms to show, as a ranked list. If fewer are on offer, all are shown.",
    "arm_id": "The arm that was shown.",
    "reward": "What it earned: 1 for a click and 0 for none, or any number.",
    "id": """
        The id of the decision that showed it. With None, the reward goes to the latest `pull` of
        this arm that has had none.""",
}

LOGGED = ROUND | {
    "propensity": """
        The probability with which the logging policy showed this item, in this position.""",
    "probabilities": """
        By challenger's name, the probability with which it would have shown the same item.""",
    "item": "The id of the item that was shown. `choices` needs it.",
    "choices": """
        In place of `probabilities`, or beside it. By challenger's name, what it would have shown:
        an item, a dict of probabilities by item, or a ranked list, which is read at `position`.""",
    "position": "The item's place in the list that was shown, counting from 1.",
    "expected": """
        By item, a reward model's prediction, made without this reward. It lowers the variance of
        the doubly robust estimates of `choices`. None uses each challenger's estimate so far.""",
    "id": "If this id is among the last 100,000, the round is counted as a duplicate and left out.",
}
"""For what a log says about a shown item."""

EXPORT = {
    "model": """
        A learner, a `Pipeline` that ends in one, a tracker, or a dict of those by stream name.
        Streams may be added to the dict and removed from it at any time.""",
    "max_streams": """
        The most streams in a scrape, by default 500. Those with a problem go first, and the rest
        in order of name.""",
    "max_candidates": """
        The most candidates of each stream, by default 20. Those that matter most go first: the one
        in the headline, the leader, then those with the most weight or regret.""",
    "max_segments": """
        The most segments in a scrape over all its streams, by default 500. The total over streams
        may have as many again.""",
}

STRETCH = {
    "regret": "The served loss minus the candidate's, summed over these rounds.",
    "candidate": "The candidate's name, or None if there is none.",
    "start": "The first round, counting from 1.",
    "end": "The last round, which is included.",
    "start_time": "The first round's event time in seconds since 1970, if it had one.",
    "end_time": "The last round's event time, if it had one.",
    "noise": """
        The level that this regret stays under, about 19 times in 20, when no candidate is really
        better. A smaller regret is no evidence of a problem. None if it was not computed.""",
    "gap": "The exact regret is at most this much above `regret`.",
}
"""For the parts of a report."""
