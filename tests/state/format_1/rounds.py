"""The seeded rounds that the stored examples are given."""

import datetime
import random

START = 1_700_000_000
ITEMS = ["hat", "cap", "scarf", "glove"]


def when(t):
    return START + 3 * t


def forecasts(t):
    """Three forecasts and their label. The best one changes every 25 rounds."""
    rng = random.Random(t)
    y = round(rng.gauss(1, 0.5), 2)
    spreads = {name: 0.1 + 0.3 * ((t // 25 + i) % 3) for i, name in enumerate("abc")}
    return {name: round(rng.gauss(y, spread), 2) for name, spread in spreads.items()}, y


def gappy(t):
    """Candidates come and go, and one forecast is absurd."""
    x, y = forecasts(t)
    x |= {"b": None} if t % 7 == 0 else {}
    x |= {"late": round(y + t % 3 / 10, 2)} if t > 30 else {}
    x |= {"newest": round(y - t % 4 / 10, 2)} if t > 80 else {}
    return x | ({"c": 1e9} if t == 41 else {}), y


def failing(t):
    """The candidate `a` is far the worst."""
    x, y = forecasts(t)
    return x | {"a": round(y + 2 + t % 3 / 10, 2)}, y


def passing(t):
    """Short-lived candidates, enough for the oldest to be evicted."""
    x, y = forecasts(t)
    return {"a": x["a"], f"trial {t // 12}": x["b"]}, y


def chances(t):
    x, y = forecasts(t)
    return {name: round(min(max(p / 2, 0.02), 0.98), 2) for name, p in x.items()}, y > 1


def spam(t):
    x, y = chances(t)
    return x, "spam" if y else "ham"


def many_classes(t):
    """Each candidate gives a probability to each of twelve classes."""
    rng = random.Random(t)
    y, x = rng.randrange(min(12, 3 + t // 5)), {}
    for name, skill in ("a", 0.8), ("b", 0.4):
        guess = y if rng.random() < skill else rng.randrange(12)
        x[name] = {f"class {c}": 0.45 if c == guess else 0.05 for c in range(12)}
    return x, f"class {y}"


def numbers(t):
    rng = random.Random(t)
    x = {name: round(rng.gauss(0, 1), 2) for name in "uvw"}
    return x, round((1 if t < 35 else -1) * x["u"] + x["v"] / 2 + rng.gauss(0, 0.1), 2)


def signs(t):
    x, y = numbers(t)
    return x, y > 0


def thirds(t):
    x, y = numbers(t)
    return x, "low" if y < -0.5 else "high" if y > 0.5 else "middle"


def texts(t):
    """Features of every kind that the linear models take."""
    (x, y), rng = numbers(t), random.Random(-t)
    town = rng.choice(["Bath", "Hull", "York"])
    x |= {"town": town, "words": [f"word {rng.randrange(t + 1)}" for _ in range(3)]}
    x |= {"pair": [x["v"] / 2, 0.5], "open": t % 2 == 0, "day": datetime.date(2024, 1, 1 + t % 28)}
    return x | ({"w": None} if t % 5 == 0 else {}), y + (town == "Bath")


def text_classes(t):
    x, y = texts(t)
    return x, f"class {round(y * 1.5) % (3 if t < 70 else 7)}"
