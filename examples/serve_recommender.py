"""A recommender inside an application, which learns from clicks and survives a restart.

The visitors are simulated. In your application, call `decide` where a page is made and `reward`
where a click arrives. `streamregret serve` offers the same calls over HTTP.
"""

import random
import statistics
import tempfile
import time

import streamregret as sr

GENRES = ["drama", "comedy", "science", "sport"]
FILMS = {f"{genre} {n}": {"genre": genre} for genre in GENRES for n in range(5)}
rng = random.Random(0)


def recommender(state):
    """With log="kafka://...", it would be one of many replicas that share a trainer."""
    return sr.Replica(
        learner="contextual-bandit",
        checkpoint=state,
        checkpoint_every=0.1,
        join={"window": 0.5, "default": 0},  # No click in half a second earns 0. People need "10m".
    )


def click_rate(replica, visitors=400):
    clicks = 0
    for _ in range(visitors):
        taste = rng.choice(GENRES)
        decision = replica.decide(context={"last_watched": taste})  # Among all registered films.
        if rng.random() < (0.6 if FILMS[decision.arm]["genre"] == taste else 0.05):
            replica.reward(decision.id, 1)
            clicks += 1
    return clicks / visitors


with tempfile.TemporaryDirectory() as state:
    with recommender(state) as replica:
        replica.register(FILMS)
        for batch in range(1, 4):
            print(f"Batch {batch}: {click_rate(replica):.0%} clicked.")
            time.sleep(0.5)  # Simulated visitors come faster than their waits end,
            while replica.staleness > 0.2:  # and faster than the trainer learns.
                time.sleep(0.05)

    with recommender(state) as replica:
        print(f"After a restart: {click_rate(replica):.0%} clicked.")
        shown = [replica.decide(context={"last_watched": "science"}).arm for _ in range(100)]
        genre = statistics.mode(FILMS[film]["genre"] for film in shown)
        print(f"Those who last watched science are mostly shown {genre}.")
