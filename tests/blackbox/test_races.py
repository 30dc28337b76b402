"""Random races of completion, timeout, disconnect and foreign threads, on tests/apps/races.c.

The seed fixes what each request asks for; $RACES_SEED tries another. Under a sanitizer, the
program's clean exit also shows that nothing raced, leaked or was used after its release.
"""
import heapq
import os
import random
import re
import select
import socket
import struct
import time
import unittest
from collections import Counter
from typing import NamedTuple

from harness import TIMEOUT_SECONDS, App

RACES, CONCURRENCY = 100_000, 200
KINDS = ("sync", "finish", "job", "promise", "permit", "block")
LONG_TIMEOUT_MS = 60_000
RESPONSE = re.compile(rb"HTTP/1\.1 (\d+) (.*?)\r\n\r\n(.*)", re.DOTALL)


class Race(NamedTuple):
    number: int
    kind: str
    method: str
    work_ms: int
    limit_ms: int
    disconnect_after: float | None  # as a fraction of recent response latency
    resets: bool

    def encode_request(self):
        return (f"{self.method} /race/{self.kind}?id={self.number}&work={self.work_ms}"
                f"&limit={self.limit_ms} HTTP/1.1\r\nHost: test\r\n\r\n").encode()


def generate_races(seed):
    rng = random.Random(seed)
    for number in range(RACES):
        yield Race(number, rng.choice(KINDS), rng.choice(("GET", "GET", "POST")),
                   rng.randrange(3), rng.choice((0, 1, 2, 3, 5, 8, 13, LONG_TIMEOUT_MS)),
                   rng.random() if rng.random() < 0.2 else None, rng.random() < 0.7)


class RaceClient:
    """One connection, and the race that it is in."""

    def __init__(self, app):
        self.socket = app.connect()
        self.socket.settimeout(None)
        self.race, self.started, self.received = None, 0, b""

    def read(self):
        """Returns the status once the response is complete, after checking that it matches."""
        chunk = self.socket.recv(4096)
        assert chunk and self.race, f"{self.race}: got {chunk!r}"
        self.received += chunk
        if not (match := RESPONSE.match(self.received)):
            return None
        status, head, body = int(match[1]), match[2].lower(), match[3]
        length = int(re.search(rb"content-length: (\d+)", head)[1])
        if len(body) < length:
            return None
        own, label = b"%d" % self.race.number, re.search(rb"x-id: (\d+)", head)
        if status == 200:
            right = body == own and self.race.limit_ms > 0
        else:
            right = status == 504 and self.race.limit_ms != LONG_TIMEOUT_MS
        assert right and len(body) == length and (not label or label[1] == own), (
            f"{self.race}: got {self.received!r}")
        self.received = b""
        return status


class RaceDriver:
    def __init__(self, app, races):
        self.app, self.races = app, races
        self.poll, self.runners = select.epoll(), {}
        self.disconnects, self.baseline_seconds, self.running = [], 0.01, 0
        self.outcomes = Counter()

    def add_runner(self):
        runner = RaceClient(self.app)
        self.runners[runner.socket.fileno()] = runner
        self.poll.register(runner.socket, select.EPOLLIN)
        self.start(runner)

    def start(self, runner):
        race = runner.race = next(self.races, None)
        if not race:
            return
        self.running += 1
        runner.started = time.monotonic()
        runner.socket.sendall(race.encode_request())
        if race.disconnect_after is not None:
            due = runner.started + race.disconnect_after * self.baseline_seconds
            heapq.heappush(self.disconnects, (due, race, runner))

    def end(self, runner, outcome):
        self.running -= 1
        self.outcomes[runner.race.kind, outcome] += 1
        runner.race = None

    def disconnect(self, runner):
        if runner.race.resets:
            runner.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.end(runner, "left")
        del self.runners[runner.socket.fileno()]
        runner.socket.close()
        self.add_runner()

    def step(self):
        while self.disconnects and self.disconnects[0][0] <= time.monotonic():
            _, race, runner = heapq.heappop(self.disconnects)
            if runner.race is race:
                self.disconnect(runner)
        events = self.poll.poll(0.001 if self.disconnects or not self.running else TIMEOUT_SECONDS)
        assert events or self.disconnects or not self.running, (
            f"no response for: {[each.race for each in self.runners.values() if each.race]}")
        for runner in [self.runners[descriptor] for descriptor, _ in events]:
            if status := runner.read():
                self.baseline_seconds += (
                    time.monotonic() - runner.started - self.baseline_seconds) / 100
                self.end(runner, status)
                self.start(runner)

    def run(self):
        with self.poll:
            for _ in range(CONCURRENCY):
                self.add_runner()
            while self.running:
                self.step()
        for runner in self.runners.values():
            with runner.socket:
                runner.socket.shutdown(socket.SHUT_WR)
                assert runner.socket.recv(4096) == b"", "a response came twice"
        return self.outcomes


class Races(unittest.TestCase):
    def test_every_request_gets_the_right_response_at_most_once_and_released(self):
        seed = int(os.environ.get("RACES_SEED", 1))
        with App("tests/races", {"server.loops": 3, "pool.threads": 16}) as app:
            outcomes = RaceDriver(app, generate_races(seed)).run()
        print(f"seed {seed}: {dict(outcomes)}")
        self.assertEqual(outcomes.total(), RACES)
        self.assertEqual(set(outcomes), {(kind, end) for kind in KINDS
                                         for end in (200, 504, "left")})
        self.assertNotIn("misuse", {line["message"] for line in app.logs})
