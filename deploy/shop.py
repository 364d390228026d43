"""A simulated shop, which asks the recommender's replicas what to show and reports late clicks.

    python shop.py TOKEN_FILE HOST:PORT...

It goes on for ever, and its customers' tastes change every ten minutes. It does a load balancer's
work itself: each request goes to any address of any host, and to another if that one fails.
"""

import json
import random
import socket
import sys
import time
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from streamregret.cli.demos.shoppers import Shoppers

PER_SECOND = 100
SPELL = 600 * PER_SECOND
MEAN_DELAY = 3.0


def send(token: str, replicas: list[str], method: str, path: str, body: dict[str, Any]) -> Any:
    headers = {"Authorization": f"Bearer {token}"}
    while True:
        host, _, port = (replica := random.choice(replicas)).rpartition(":")
        try:
            address = random.choice(socket.gethostbyname_ex(host)[2])
            with closing(HTTPConnection(address, int(port), timeout=10)) as connection:
                connection.request(method, path, json.dumps(body).encode(), headers)
                answer = (response := connection.getresponse()).read().decode()
            if response.status >= 500:
                raise HTTPException(answer)
        except (OSError, HTTPException) as error:
            print(f"{replica}{path}: {error}; trying again", file=sys.stderr)
            time.sleep(0.2)
            continue
        if response.status >= 400:
            sys.exit(f"{replica}{path}: {answer}")
        return json.loads(answer or "null")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    token = Path(sys.argv[1]).read_text().strip()
    shoppers = Shoppers(partial(send, token, sys.argv[2:]), MEAN_DELAY)
    shoppers.register_items()
    while True:
        for _ in range(SPELL):
            due = time.monotonic() + 1 / PER_SECOND
            shoppers.visit()
            shoppers.wait_until(due)
        shoppers.change_tastes()
