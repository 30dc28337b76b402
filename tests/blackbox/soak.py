"""Two servers, one with TLS, among clients and services that misbehave. See docs/development.md."""
import argparse
import collections
import contextlib
import random
import statistics
import threading
import time
import traceback
from pathlib import Path

from certificates import CertificateAuthority
from harness import TIMEOUT_SECONDS, App, list_children, wait_until
from postgres_case import OURS
from raw_http import SANITIZED, RawConnection, build_request, count_descriptors
from soak_clients import (MISBEHAVING_CLIENTS, SERVICE_NAMES, VERIFYING_CLIENTS, Client, Endpoint,
                          is_served)
from soak_services import FAULTS, Services

WARM_SECONDS = 600  # in a shorter run, pools and caches are still filling in the middle third
DATABASE_LIMIT = 16  # the default
TOLERANCE = {"anonymous PSS in KB": 512, "descriptors": 8}


def get_third_medians(samples):
    size = len(samples) // 3
    return [statistics.median(samples[index * size:(index + 1) * size]) for index in range(3)]


def find_growing_metrics(figures):
    """Returns the metrics whose last third exceeds their middle third by over the tolerance."""
    return [name for name, tolerance in TOLERANCE.items() if get_third_medians(
        figures[name])[2] > get_third_medians(figures[name])[1] + tolerance]


class Server:
    def __init__(self, stack, settings, ca=None):
        self.name = "tls" if ca else "plain"
        if ca:
            certificate, key = ca.issue("IP:127.0.0.1")
            settings = {**settings, "tls.cert_file": certificate, "tls.key_file": key}
        settings = {**settings, "server.loops": 2, "server.queue_ms": 100}  # the default
        self.app = stack.enter_context(App("tests/soak", settings))
        self.http1, self.http2 = (Endpoint(self.app, ca, name) for name in ["http/1.1", "h2"])
        self.pid, self.idle = self.app.pid, count_descriptors(self.app)
        self.figures = collections.defaultdict(list)

    def assert_running(self):
        assert list_children(self.app.process.pid) == [self.pid], f"the {self.name} worker ended"

    def sample(self):
        self.assert_running()
        words = Path(f"/proc/{self.pid}/smaps_rollup").read_text().split()
        # The rest of PSS is a share of the libraries, which moves as other programs come and go.
        self.figures["anonymous PSS in KB"].append(int(words[words.index("Pss_Anon:") + 1]))
        self.figures["PSS in KB"].append(int(words[words.index("Pss:") + 1]))
        self.figures["descriptors"].append(count_descriptors(self))

    def await_recovery(self, postgres):
        """Waits until every service works and the connection pool has its full capacity."""
        wait_until(lambda: is_served(self.http1), f"the {self.name} server to recover")
        sleepers = f"SELECT count(*) {OURS} AND wait_event = 'PgSleep'"
        wait_until(lambda: postgres.run_sql(sleepers) == "0", "abandoned queries to end")
        with contextlib.ExitStack() as stack:
            for _ in range(DATABASE_LIMIT):
                stack.enter_context(
                    RawConnection(self.http1,
                                  build_request("GET /answer/x?via=sql&sleep_ms=60000")))
            wait_until(lambda: postgres.run_sql(sleepers) == str(DATABASE_LIMIT), "a full pool")

    def await_idle(self, services):
        def is_idle():
            services.disconnect_all()
            self.assert_running()
            return count_descriptors(self) <= self.idle
        wait_until(is_idle, f"the {self.name} server's {self.idle} idle descriptors")
        print(
            f"{self.name}: the same worker, with {count_descriptors(self)} descriptors at the end "
            f"and {self.idle} at the start")


class Soak:
    def __init__(self, seconds, seed):
        self.seconds, self.seed = seconds, seed
        self.counts = collections.defaultdict(collections.Counter)
        self.expected, self.failures, self.threads = {}, [], []
        self.over, self._lock = threading.Event(), threading.Lock()

    def count(self, group, *names):
        with self._lock:
            self.counts[group].update(names)

    def expect_counts(self, group, names, minimum):
        self.expected.update({(group, name): minimum for name in names})

    def get_missing_counts(self):
        with self._lock:
            return {(group, name): minimum - self.counts[group][name]
                    for (group, name), minimum in self.expected.items()
                    if self.counts[group][name] < minimum}

    def repeat(self, name, step):
        """Calls step(rng) on a thread until the run ends. The first failure ends the run."""
        def run():
            rng = random.Random(f"{self.seed} {name}")
            try:
                while not self.over.is_set():
                    step(rng)
            except Exception:
                self.failures.append(f"{name}: {traceback.format_exc()}")
                self.over.set()
        self.threads.append(threading.Thread(target=run, daemon=True))
        self.threads[-1].start()

    def add_client(self, server, scenario, number, max_pause):
        kind = scenario.__name__
        name = f"{server.name}.{kind}.{number}"
        rng = random.Random(f"{self.seed} {name}")

        def record_outcome(outcome, *services):
            self.count("outcomes", outcome)
            if services:
                self.count("tokens through", *services)
                self.count(f"tokens to {server.name} clients", kind)

        def pause(maximum):
            return self.over.wait(rng.uniform(0, maximum))

        client = Client(name, server, rng, record_outcome, pause)

        def step(_):
            if scenario in MISBEHAVING_CLIENTS:
                self.count(f"scenarios run by {server.name} clients", kind)
            scenario(client)
            pause(max_pause)
        self.repeat(name, step)

    def add_outages(self, outages):
        """Runs `outages` in sequence. Most are brief, and a few exceed the default timeouts."""
        def step(rng):
            if time.monotonic() > self.end and self.counts["outages"][outages[-1].__name__]:
                self.over.wait()
            for outage in outages:
                if self.over.wait(rng.uniform(0, min(self.seconds / 5, 30))):
                    break
                outage(lambda: self.over.wait(min(self.seconds / 10, 40) * rng.random() ** 12))
                self.count("outages", outage.__name__)
        self.expect_counts("outages", [outage.__name__ for outage in outages], 1)
        self.repeat(outages[0].__name__, step)

    def load(self, services, servers):
        """Runs past the end time until the expected counts are reached, for slow machines."""
        self.end = time.monotonic() + self.seconds
        minimum = max(1, self.seconds // 10)
        self.expect_counts("tokens through", SERVICE_NAMES, minimum)
        self.expect_counts("upstream faults", FAULTS, max(1, minimum // 10))
        for outages in services.outages:
            self.add_outages(outages)
        for server in servers:
            self.expect_counts(f"tokens to {server.name} clients",
                               [v.__name__ for v in VERIFYING_CLIENTS], minimum)
            self.expect_counts(f"scenarios run by {server.name} clients",
                               [v.__name__ for v in MISBEHAVING_CLIENTS], 1)
            for scenario, (number, max_pause) in {**VERIFYING_CLIENTS,
                                                  **MISBEHAVING_CLIENTS}.items():
                for each in range(number):
                    self.add_client(server, scenario, each, max_pause)
        while time.monotonic() < self.end and not self.over.wait(1):
            for server in servers:
                server.sample()
        while (missing := self.get_missing_counts()) and not self.failures:
            wait_until(lambda: self.get_missing_counts() != missing or self.failures, missing,
                       timeout=3 * TIMEOUT_SECONDS)

    def run(self):
        """Raises AssertionError if any check fails."""
        with contextlib.ExitStack() as stack:
            ca = stack.enter_context(contextlib.closing(CertificateAuthority()))
            services = Services(stack, ca, lambda name: self.count("upstream faults", name))
            servers = [Server(stack, services.settings, tls) for tls in [None, ca]]
            try:
                self.load(services, servers)
            finally:
                self.over.set()
                for thread in self.threads:
                    thread.join()
                self.report(servers)
            assert not self.failures, "\n".join(self.failures)
            for server in servers:
                server.await_recovery(services.postgres)
            for server in servers:
                server.await_idle(services)
        if self.seconds >= WARM_SECONDS and not SANITIZED:
            grown = {server.name: find_growing_metrics(server.figures) for server in servers}
            assert not any(grown.values()), f"these grew: {grown}"
        else:
            print("growth is not judged in a short run, or under a sanitizer")

    def report(self, servers):
        for group, counts in sorted(self.counts.items()):
            print(f"{group}:", ", ".join(sorted(f"{name} {n}" for name, n in counts.items())))
        for server in servers:
            for name, samples in server.figures.items():
                if len(samples) >= 3:
                    print(f"{server.name}: {name}, median of each third:",
                          *map(round, get_third_medians(samples)), f"(peak {max(samples)})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int)
    parser.add_argument("--seed", type=int, default=1)
    Soak(**vars(parser.parse_args())).run()
    print("passed")
