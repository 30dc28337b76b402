"""examples/cluster: two instances behind a real HAProxy, with one PostgreSQL and one Redis."""
import http.client
import os
import signal
import subprocess
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from harness import ROOT, TIMEOUT_SECONDS, App, Response, is_listening, wait_until
from postgres import Postgres, find_free_port
from redis_server import Redis

NAMES = ("first", "second")
MAX_NOTES = 5000  # for each writer: within the example's rate limit


def send(connection, method, path, body=None, headers=None):
    connection.request(method, path, body, headers or {})
    return Response(connection.getresponse())


def add_note(connection, session):
    return send(connection, "POST", "/notes", "text=hello",
                {**session, "Content-Type": "application/x-www-form-urlencoded"})


class Cluster(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.stack = ExitStack()
        cls.addClassCleanup(cls.stack.close)
        cls.database = cls.stack.enter_context(Postgres())
        cls.redis = cls.stack.enter_context(closing(Redis()))
        cls.apps = {}
        cls.stack.callback(cls.stop_instances)
        for name in NAMES:
            cls.start_instance(name, 0)
        cls.port = find_free_port()
        addresses = {name.upper(): f"127.0.0.1:{app.port}" for name, app in cls.apps.items()}
        cls.launch(cls.port, "haproxy", "-db", "-f", ROOT / "examples/cluster/haproxy.cfg",
                   env={"PATH": f"{os.environ['PATH']}:/usr/sbin",
                        "FRONT": f"127.0.0.1:{cls.port}", **addresses})

    @classmethod
    def launch(cls, port, *command, env=None):
        process = cls.stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env))
        cls.stack.callback(process.kill)
        wait_until(lambda: is_listening(port), command[0])
        return process

    @classmethod
    def start_instance(cls, name, port):
        cls.apps[name] = App("cluster", {
            "server.port": port, "server.shutdown_delay_ms": "1s", "session.keys": "k" * 32,
            "database.notes.url": cls.database.url,
            "redis.limits.url": cls.redis.url})

    @classmethod
    def stop_instances(cls):
        for app in cls.apps.values():
            app.process.send_signal(signal.SIGINT)  # so that the next signal ends the delay early
        for app in cls.apps.values():
            app.wait_for_log("stopping")
            app.stop()

    def connect(self, client="127.0.0.1"):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, TIMEOUT_SECONDS,
                                                  (client, 0)))

    def sign_in(self, name, client, headers=None):
        with self.connect(client) as connection:
            return send(connection, "POST", f"/sign-in/{name}", headers=headers)

    def create_session(self, name, client):
        return {"Cookie": self.sign_in(name, client).headers["Set-Cookie"].split(";")[0]}

    def await_instance(self, name):
        with self.connect() as connection:
            wait_until(lambda: send(connection, "GET", "/healthz").headers["X-Instance"] == name,
                       f"HAProxy to use {name}")

    def test_a_session_and_its_notes_are_the_same_on_each_instance(self):
        session = self.create_session("ann", "127.0.0.2")
        with self.connect() as connection:
            note = add_note(connection, session).json
        for app in self.apps.values():
            self.assertEqual(app.get("/notes", session).json, [{**note, "body": "hello"}])
            self.assertEqual(app.get("/notes").status, 401)

    def test_a_limit_counts_each_client_exactly_across_instances(self):
        def try_sign_in(number):
            return self.sign_in("bob", "127.0.0.3", {"X-Forwarded-For": f"192.0.2.{number}"})
        with ThreadPoolExecutor(8) as pool:
            responses = list(pool.map(try_sign_in, range(24)))
        self.assertEqual(sorted(response.status for response in responses), [204] * 5 + [429] * 19)
        self.assertEqual({response.headers["X-Instance"] for response in responses}, set(NAMES))
        for response in responses:
            if response.status == 429:
                self.assertIn(int(response.headers["Retry-After"]), range(1, 61))
        self.assertEqual(self.sign_in("bob", "127.0.0.4").status, 204)

    def test_an_ipv6_network_is_one_client(self):
        def try_sign_in(address):
            headers = {"X-Forwarded-For": address}
            return self.apps["first"].request("POST", "/sign-in/eve", headers=headers).status
        self.assertEqual([try_sign_in(f"2001:db8::{n}") for n in range(1, 7)], [204] * 5 + [429])
        self.assertEqual(try_sign_in("2001:db8:0:1::1"), 204)

    def test_without_redis_a_limit_fails_open_or_closed_as_configured(self):
        session = self.create_session("cat", "127.0.0.5")
        app = self.apps["first"]
        self.redis.process.send_signal(signal.SIGSTOP)
        try:
            self.assertEqual(app.get("/notes", session).status, 200)
            self.redis.kill()
            self.assertEqual(app.get("/notes", session).status, 200)
            rejection = self.sign_in("cat", "127.0.0.5")
            self.assertEqual((rejection.status, rejection.headers["Retry-After"]), (503, "1"))
            app.wait_for_log("cannot check a rate limit", "notes")
        finally:
            self.redis.kill()
            self.redis.start()
        for app in self.apps.values():
            wait_until(lambda: app.request("POST", "/sign-in/cat").status != 503, "Redis")

    def test_a_rolling_restart_under_load_fails_no_request(self):
        done = threading.Event()

        def write(number):
            session, written = self.create_session("writer%d" % number, f"127.0.1.{number}"), 0
            with self.connect() as connection:
                while written < MAX_NOTES and not done.wait(0.004):
                    self.assertEqual(add_note(connection, session).status, 201)
                    written += 1
                    if number % 2:
                        connection.close()  # half of them connect afresh each time
            return written

        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(write, number) for number in range(1, 5)]
            try:
                for name in NAMES:
                    old = self.apps[name]
                    old.process.send_signal(signal.SIGTERM)
                    wait_until(lambda: old.get("/readyz").status == 503, "readiness to fail")
                    self.assertEqual(old.wait(), 0)
                    self.start_instance(name, old.port)
                    self.await_instance(name)
            finally:
                done.set()
        counts = [writer.result() for writer in writers]
        self.assertTrue(all(counts), counts)
        self.assertEqual(self.database.run_sql(
            "SELECT count(*) FROM notes WHERE author ~ '^writer'"), str(sum(counts)))
