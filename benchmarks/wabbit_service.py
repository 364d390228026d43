"""Vowpal Wabbit behind the service's own HTTP server, with the same requests. It keeps no log.

With --slots it is the conditional contextual bandit, Wabbit's own method for lists, which gives
each position's propensity. Otherwise it predicts once and the list is sampled from that, which is
quicker and gives none. With --learn it also learns at once, as if nothing was clicked.
"""

import sys
import time

import msgspec
import numpy as np
import vowpalwabbit

from streamregret.export.http import Application, Response, Route, bind

has_slots, learns = "--slots" in sys.argv, "--learn" in sys.argv
kind, method = ("ccb ", "ccb") if has_slots else ("", "cb")
workspace = vowpalwabbit.Workspace(f"--{method}_explore_adf -q UA --quiet")
random, registered = np.random.default_rng(0), {}


def text(features):
    return " ".join([f"{n}={v}" if type(v) is str else f"{n}:{v}" for n, v in features.items()])


def action(item):
    return f"{'ccb action ' * has_slots}|A {text(item)}"


def by_slot(lines, k):
    shown = [slot[0] for slot in workspace.predict([*lines, *["ccb slot |"] * k])]
    if learns:
        workspace.learn([*lines, *(f"ccb slot {arm}:0:{chance} |" for arm, chance in shown)])
    return shown


def by_sampling(lines, k):
    chances = workspace.predict(lines)
    arms = (random.exponential(size=len(chances)) / chances).argsort()[:k].tolist()
    for arm in arms if learns else ():
        workspace.learn([lines[0], f"0:0:{chances[arm]} {lines[arm + 1]}"])
    return [(arm, chances[arm]) for arm in arms]


async def register(request):
    items = msgspec.json.decode(request.body)
    registered.update({id: action({"id": id, **item}) for id, item in items.items()})
    return Response(204)


async def decide(request):
    asked = msgspec.json.decode(request.body)
    arms = asked["arms"]
    actions = map(registered.get if registered else action, arms)
    lines = [f"{kind}shared |U {text(asked['context'])}", *actions]
    shown, chances = zip(*(by_slot if has_slots else by_sampling)(lines, asked["k"]), strict=True)
    answer = {"arms": [arms[i] if registered else arms[i]["id"] for i in shown], "p": chances}
    return Response(200, msgspec.json.encode(answer), ((b"content-type", b"application/json"),))


if __name__ == "__main__":
    routes = {"/decide": Route("POST", decide, 1 << 20), "/items": Route("PUT", register, 1 << 20)}
    bind(sys.argv[-1]).start(Application(routes, True))
    time.sleep(3600)
