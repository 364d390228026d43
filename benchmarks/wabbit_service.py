"""Vowpal Wabbit behind the service's own HTTP server, with the same requests. It keeps no log.

It predicts once and samples the list from that, which is quicker than its slot-by-slot methods.
With --learn it also learns from each shown item at once, as if none was clicked.
"""

import sys
import time

import msgspec
import numpy as np
import vowpalwabbit

from streamregret.export.http import Application, Response, Route, bind

workspace = vowpalwabbit.Workspace("--cb_explore_adf -q UA --quiet")
random, learns = np.random.default_rng(0), "--learn" in sys.argv


def text(features):
    return " ".join([f"{n}={v}" if type(v) is str else f"{n}:{v}" for n, v in features.items()])


async def decide(request):
    asked = msgspec.json.decode(request.body)
    lines = [f"shared |U {text(asked['context'])}", *[f"|A {text(arm)}" for arm in asked["arms"]]]
    chances = workspace.predict(lines)
    shown = (random.exponential(size=len(chances)) / chances).argsort()[: asked["k"]].tolist()
    for arm in shown if learns else ():
        workspace.learn([lines[0], f"0:0:{chances[arm]} {lines[arm + 1]}"])
    answer = {"arms": [asked["arms"][i]["id"] for i in shown], "p": [chances[i] for i in shown]}
    return Response(200, msgspec.json.encode(answer), ((b"content-type", b"application/json"),))


if __name__ == "__main__":
    bind(sys.argv[-1]).start(Application({"/decide": Route("POST", decide, 1 << 20)}, True))
    time.sleep(3600)
