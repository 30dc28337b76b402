"""HTTP, SOAP, SQLite, PostgreSQL, Redis and a file in one request, all real, in every style."""
import signal
import socket
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from collector import Collector
from harness import App, wait_until
from observed import PAGES, send_request
from postgres import Postgres
from redis_server import Redis
from resolver import Resolver

STYLES = ["/await", "/pair/begin", "/pair/event", "/pair/track"]


class Mixed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)

        directory = stack.enter_context(tempfile.TemporaryDirectory())
        Path(directory, "word").write_text("disk")
        soap = stack.enter_context(
            subprocess.Popen(["/usr/bin/python3", Path(__file__).with_name("soap_server.py")],
                             stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        stack.callback(soap.kill)
        cls.redis = stack.enter_context(closing(Redis("127.0.0.2")))
        cls.settings = {
            "app.folder": directory,
            "redis.cache.url": f"{cls.redis.url}/1",
            "database.local.url": f"sqlite:{directory}/local.db",
            "database.remote.url": stack.enter_context(Postgres()).url,
            "upstream.web.url": f"http://127.0.0.1:{stack.enter_context(App('hello')).port}",
            "upstream.people.url": f"http://127.0.0.1:{int(soap.stdout.readline())}",
            "server.loops": 4}

    def test_every_style_gathers_every_kind(self):
        with App("tests/mixed", self.settings) as app:
            for style in STYLES:
                self.assertEqual(app.get(style).json,
                                 [200, "soap", "sqlite", "postgres", "redis", "disk"], style)

    def test_each_call_to_a_service_is_a_span_of_its_request(self):
        with closing(Collector()) as collector:
            with App("tests/mixed", {**self.settings, "trace.url": collector.url()}) as app:
                for style in STYLES:
                    app.get(style)
                self.assertEqual(app.get("/late").status, 504)  # whose calls never start
            spans = collector.spans
        children = [{s["name"]: s["attributes"].get("db.system.name",
                                                    s["attributes"].get("rpc.system"))
                     for s in spans if s.get("parentSpanId") == request["spanId"]}
                    for request in spans if request["kind"] == 2]
        self.assertCountEqual(children, [{}] + len(STYLES) * [{
            "GET web": None, "Echo people": "soap", "SELECT local": "sqlite",
            "SELECT remote": "postgresql", "ECHO cache": "redis"}])

    def test_the_diagnostics_name_every_kind_and_can_be_read_meanwhile(self):
        settings = {**self.settings, "diagnostics.slow_ms": 1}
        with App("tests/mixed", settings) as app, ThreadPoolExecutor(4) as clients:
            url = app.wait_for_log("diagnostics")["url"]
            work = [clients.submit(app.get, style) for style in STYLES * 4]
            wait_until(lambda: [send_request(url, path) for path in PAGES]
                       and all(each.done() for each in work), "the requests")
            slow = wait_until(lambda: send_request(url, "/recent").json["slow"], "a slow request")
            for request in slow:
                labels = str([each["label"] for each in request["operations"]])
                for kind in ["GET web", "POST people", "database local", "database remote",
                             "redis cache ECHO", 'reading "word"']:
                    self.assertIn(kind, labels)
            self.assertIn('database_limit{database="remote"} 16\n',
                          send_request(url, "/metrics").text)

    def test_one_deadline_covers_them_all_and_names_the_slowest(self):
        self.redis.process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.redis.process.send_signal, signal.SIGCONT)
        with App("tests/mixed", {**self.settings, "server.timeout_ms": 200}) as app:
            for style in STYLES:
                self.assertEqual(app.get(style).status, 504, style)
            wait_until(lambda: any("waiting for" in str(line) and "redis cache ECHO" in str(line)
                                   for line in list(app.logs)), "a log line that names Redis")

    def test_commands_that_wait_for_redis_are_a_metric(self):
        with App("tests/mixed", self.settings) as app, ThreadPoolExecutor(3) as clients:
            url = app.wait_for_log("diagnostics")["url"]

            def await_pending(count):
                wait_until(lambda: f'redis_pending{{redis="cache"}} {count}\n' in
                           send_request(url, "/metrics").text, f"{count} commands")
            self.redis.process.send_signal(signal.SIGSTOP)
            try:
                for _ in range(3):
                    clients.submit(app.get, "/echo/word")
                await_pending(3)
            finally:
                self.redis.process.send_signal(signal.SIGCONT)
            await_pending(0)

    def test_each_request_on_each_loop_gets_its_own_redis_reply(self):
        words = [f"word{number}" for number in range(400)]
        with App("tests/mixed", self.settings) as app, ThreadPoolExecutor(16) as clients:
            responses = list(clients.map(lambda word: app.get(f"/echo/{word}").json, words))
        self.assertEqual(responses, words)

    def test_a_redis_pipeline_that_is_never_idle_follows_a_change_of_address(self):
        def is_connected_to(address):
            with socket.create_connection(("127.0.0.1", self.redis.port)) as redis:
                redis.sendall(b"CLIENT LIST\r\nQUIT\r\n")
                with redis.makefile() as clients:
                    return any(f"laddr={address}:" in client and "cmd=echo" in client
                               for client in clients)

        dns = self.enterContext(closing(Resolver()))
        dns.ttl, dns.names["cache.test"] = 1, ["127.0.0.1"]
        settings = {**self.settings, "server.loops": 1, "dns.servers": dns.address,
                    "redis.cache.url": f"redis://cache.test:{self.redis.port}"}
        with App("tests/mixed", settings) as app, ThreadPoolExecutor() as clients:
            busy = clients.submit(app.get, "/busy")
            try:
                wait_until(lambda: is_connected_to("127.0.0.1"), "the old address")
                dns.names["cache.test"] = ["127.0.0.2"]
                wait_until(lambda: is_connected_to("127.0.0.2"), "the new address")
            finally:
                app.get("/rest")
            self.assertEqual(busy.result().text, "rested")
