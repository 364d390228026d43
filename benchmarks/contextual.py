"""The contextual policy on classification data, on MovieLens, and after a warm start from a log.

**Classification.** Each class is an arm, and the right one earns 1. Rows are shuffled, and at most
10,000 are used. Under drift the classes change arms three times. Late rewards come after 200 more
decisions, or a twentieth of the rows if that is fewer. Ours gets the raw features, and its error is
the mean of three seeds. Each peer gets whichever suits it best on that set: raw features, or ones
standardised over the whole set, with or without a constant. Vowpal Wabbit (the `bench` extra) also
gets the best of six ways to explore. The sets come with scikit-learn (digits, wine, breast cancer,
iris), with river (segments, shuttle, bananas, websites) or from the data folder. Those in `IN_VIEW`
were used in choosing the model's design and constants, as were the MovieLens protocols, the logs
and the worlds of `benchmarks.bandits`. Those in `HELD_OUT` were not.

**MovieLens** (ml-latest-small). A movie's features are its genres and year. A user's come from
their earlier ratings alone: their number, their mean, the mean year, and a taste for each genre.
Five movies are shown. In "next 20 rated" the log is replayed in time order, and the offer is the
next 20 movies that a user rated. In the others a random user, known by the first half of their
ratings, is offered popular movies that are not in that half. A movie is liked if it got 4 stars or
more, so one that was never rated earns 0. Late rewards come after 200 more decisions.

**Warm start.** Ten user features and five item features set click rates through a logistic link. A
log shows 30,000 of 200 items, uniformly or with a strong skew to the popular and the good. The
policy then makes 1,000 decisions among 50 items with new ids. Beside it is the greedy choice of a
logistic regression on the true form, fitted to the whole log, which shows what the log can teach.
"""

import collections
import functools
import itertools
from collections.abc import Iterator

import numpy as np
import river.datasets
import sklearn.datasets
from river import bandit
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression

import streamregret as sr
from benchmarks import worlds
from benchmarks.bandits import HAS_WABBIT, Wabbit
from benchmarks.harness import Options, Table, read_rows

IN_VIEW = "digits", "segments", "outdoor", "phishing", "noaa_weather", "elec2"
HELD_OUT = "shuttle", "bananas", "websites", "breast_cancer", "wine", "iris"
RIVER_SETS = {
    "segments": river.datasets.ImageSegments,
    "shuttle": river.datasets.Shuttle,
    "bananas": river.datasets.Bananas,
    "websites": river.datasets.Phishing,
}
EXPLORATIONS = (
    *("--epsilon 0.05", "--epsilon 0", "--bag 4 --greedify"),
    *("--cover 4 --nounif", "--regcbopt", "--squarecb --gamma_scale 1000"),
)
MOST_ROWS, SHOWN, LATE, LOGGED = 10_000, 5, 200, 30_000


def labelled(name, data):
    if name in RIVER_SETS:
        rows = list(RIVER_SETS[name]())
        return [list(x.values()) for x, _ in rows], [y for _, y in rows]
    if hasattr(sklearn.datasets, f"load_{name}"):
        return getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
    rows = read_rows(data / "streams" / f"{name}.csv.gz")
    labels = [row.pop("y") for row in rows]
    return [list(row.values()) for row in rows], labels


def as_bandit(features, labels, regimes):
    """Shuffled features, and each arm's reward in each round."""
    random, classes = np.random.default_rng(0), np.unique(labels, return_inverse=True)[1]
    order, arms = random.permutation(len(classes))[:MOST_ROWS], classes.max() + 1
    parts, places = [], np.arange(arms)
    for part in np.array_split(classes[order], regimes):
        parts.append(np.eye(arms)[places[part]])
        places = (places + random.integers(1, arms)) % arms
    return np.array(features, float)[order], np.concatenate(parts)


def error(policy, users, rewards, delay=0):
    return worlds.play_in_context(worlds.Late(policy, delay), users, rewards, 0) / len(users)


def peers_errors(users, *problem):
    standard = (users - users.mean(0)) / np.where(users.std(0) > 0, users.std(0), 1)
    forms = [users, standard, np.c_[standard, np.ones(len(users))]]
    linucb = min(error(bandit.LinUCBDisjoint(seed=0), form, *problem) for form in forms)
    tries = itertools.product(EXPLORATIONS if HAS_WABBIT else (), forms[:2])  # It has a constant.
    return linucb, min((error(Wabbit(how), form, *problem) for how, form in tries), default=np.nan)


def classification(names, regimes, late, data):
    ratios = []
    for name in names:
        users, rewards = as_bandit(*labelled(name, data), regimes)
        problem = users, rewards, late * min(LATE, len(users) // 20)
        ours = np.mean([error(sr.AdaptiveContextualBandit(seed=s), *problem) for s in (0, 1, 2)])
        peers = peers_errors(*problem)
        ratios.append(ours / np.array(peers))
        yield name, *users.shape, rewards.shape[1], ours, *peers, *ratios[-1]
    yield "geometric mean", *[""] * 6, *gmean(ratios)


class MovieLens:
    """Each protocol gives rounds: a user's features, and the reward of each movie on offer."""

    def __init__(self, data):
        self.movies, self.ratings = {}, []
        for row in read_rows(data / "recsys" / "movielens_small_movies.csv.gz"):
            year = row["title"].strip()[-5:-1]
            year = float(year) if year.isdigit() else None
            self.movies[row["movieId"]] = {"genre": row["genres"].split("|"), "year": year}
        for row in read_rows(data / "recsys" / "movielens_small.csv.gz"):
            self.ratings.append((row["userId"], row["movieId"], float(row["rating"])))
        self.genres = sorted({genre for movie in self.movies.values() for genre in movie["genre"]})

    def user(self, past, taste):
        if not past:
            return {}
        stars = np.array([*past.values()])
        movies = [self.movies[movie] for movie in past]
        years = [movie["year"] for movie in movies if movie["year"]]
        user = {"ratings": np.log(len(past)), "stars": stars.mean(), "year": np.mean(years)}
        for genre in self.genres:
            user[genre] = taste(stars, np.array([genre in movie["genre"] for movie in movies]))
        return user

    def next_rated(self, reward):
        def taste(stars, within):
            return (stars[within] - stars.mean()).sum() / (within.sum() + 5)

        pasts, offers = collections.defaultdict(dict), collections.defaultdict(dict)
        for user, movie, stars in self.ratings:
            offers[user][movie] = stars
            if len(offers[user]) == 20:
                offer = offers.pop(user)
                yield self.user(pasts[user], taste), {m: reward(s) for m, s in offer.items()}
                pasts[user] |= offer

    def popular(self, among, size, rounds=10_000):
        random, histories, users = np.random.default_rng(0), collections.defaultdict(list), []
        for user, movie, stars in self.ratings:
            histories[user].append((movie, stars))
        counts = collections.Counter(movie for _, movie, _ in self.ratings)
        for history in histories.values():
            past, future = dict(history[: len(history) // 2]), dict(history[len(history) // 2 :])
            unseen = [movie for movie, _ in counts.most_common(among) if movie not in past]
            if len(unseen) >= size:
                users.append((self.user(past, lambda _, within: within.mean()), unseen, future))
        for at in random.integers(len(users), size=rounds):
            user, unseen, future = users[at]
            offer = random.choice(unseen, size, replace=False).tolist()
            yield user, {movie: float(future.get(movie, 0) >= 4) for movie in offer}

    def protocols(self):
        yield "next 20 rated: liked", list(self.next_rated(lambda stars: float(stars >= 4)))
        yield "next 20 rated: stars", list(self.next_rated(float))
        yield "50 of the top 100: liked", list(self.popular(100, 50))
        yield "50 of the top 1,000: liked", list(self.popular(1000, 50))


def earned(policy, rounds, delay, movies=None):
    """The mean reward of a shown movie. Without `movies`, the policy gets ids alone."""
    waiting, total = collections.deque(), 0.0
    for user, rewards in rounds:
        request = ({m: movies[m] for m in rewards}, user) if movies else (list(rewards), None)
        decision = policy.decide(*request, k=SHOWN)
        waiting.append((decision.id, {movie: rewards[movie] for movie in decision.arms}))
        total += sum(waiting[-1][1].values())
        if len(waiting) > delay:
            policy.reward(*waiting.popleft())
    return total / len(rounds) / SHOWN


def slates(data):
    lens = MovieLens(data)
    for (name, rounds), delay in itertools.product(lens.protocols(), (0, LATE)):
        uniform = np.mean([[*rewards.values()] for _, rewards in rounds])
        plain = earned(sr.AdaptiveBandit(seed=0), rounds, delay)
        ids = earned(sr.AdaptiveContextualBandit(seed=0), rounds, delay)
        ours = earned(sr.AdaptiveContextualBandit(seed=0), rounds, delay, lens.movies)
        yield name, delay, uniform, plain, ids, ours, ours / max(plain, ids)


def warmed(level, skew, k, seed, logged=LOGGED):
    """The shares of the optimum that the policy and the batch regression earn on new items."""
    random, policy = np.random.default_rng(seed), sr.AdaptiveContextualBandit(seed=seed)
    shop, attention = worlds.Shop(random, level), 1 / np.sqrt(1 + np.arange(k))
    items, users = random.normal(size=(200, 5)), random.normal(size=(logged // k, 10))
    rates, described, rows, clicks = shop.rates(users, items), [*map(worlds.named, items)], [], []
    popularity = random.normal(size=len(items))
    for user, now in zip(users, rates, strict=True):
        chances = np.exp(skew * (popularity + (now - now.mean()) / now.std() / 2))
        chances /= chances.sum()
        shown = random.choice(len(items), k, replace=False, p=chances).tolist()
        clicked = (random.random(k) < now[shown] * attention).tolist()
        arms = {arm: described[arm] for arm in shown}
        policy.learn_logged(arms, clicked, chances[shown].tolist(), worlds.named(user))
        rows += [*np.c_[shop.products(user, items[shown]), np.eye(k)]]
        clicks += clicked
    batch = LogisticRegression(C=0.1).fit(rows, clicks)
    items, users = random.normal(size=(50, 5)), random.normal(size=(1000, 10))
    offer, totals = {1000 + i: worlds.named(item) for i, item in enumerate(items)}, np.zeros(3)
    for user, now in zip(users, shop.rates(users, items), strict=True):
        decision = policy.decide(offer, worlds.named(user), k=k)
        expected = now[np.array(decision.arms) - 1000] * attention
        clicked = (random.random(k) < expected).tolist()
        policy.reward(decision.id, dict(zip(decision.arms, clicked, strict=True)))
        greedy = np.argsort(-shop.products(user, items) @ batch.coef_[0, :-k])[:k]
        totals += expected.sum(), now[greedy] @ attention, -np.sort(-now)[:k] @ attention
    return totals[:2] / totals[2]


def warm_starts(full):
    levels = {"near 30%": -1.0, "near 7%": -3.0}
    for (name, level), skew, k in itertools.product(levels.items(), (0, 1), (1, 3)):
        shares = np.mean([*map(functools.partial(warmed, level, skew, k), range(1 + 2 * full))], 0)
        yield name, "skewed" if skew else "uniform", k, *shares


def run(options: Options) -> Iterator[Table]:
    columns = ["set", "rows", "features", "arms", "ours", "LinUCBDisjoint", "Wabbit's best"]
    if options.data:
        groups = {"sets in view": IN_VIEW, "sets held out": HELD_OUT}
        kinds = {"stationary": 1, "under drift": 4} if options.full else {"stationary": 1}
        delays = {"rewards at once": False, "late rewards": True}
        for kind, delay, group in itertools.product(kinds, delays, groups):
            yield Table(
                f"Error on classification as a bandit problem: {group}, {kind}, {delay}",
                [*columns, "over LinUCB's", "over Wabbit's"],
                classification(groups[group], kinds[kind], delays[delay], options.data),
            )
        yield Table(
            "Mean reward of a movie shown, on MovieLens",
            ["protocol", "delay", "uniform", "AdaptiveBandit", "ids alone", "features", "ratio"],
            slates(options.data),
        )
    yield Table(
        f"Share of the optimum on new items, after a log of {LOGGED:,} rows",
        ["click rates", "logging", "shown", "ours", "batch logistic regression"],
        warm_starts(options.full),
    )
