"""Shared fixtures for the HTTP client tests, which drive tests/apps/caller.c."""
import contextlib
import errno
import unittest
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from urllib.parse import urlencode

from certificates import CertificateAuthority
from harness import TIMEOUT_SECONDS, App
from resolver import Resolver
from upstream import Upstream, build_response, hang

# The deadline of a call that can only time out.
SHORT_MS = 50


def make_pattern(size):
    """Returns the body that tests/apps/caller.c sends for `size`."""
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def build_call_path(target, headers=None, **options):
    fields = [text for header in (headers or {}).items() for text in header]
    return "/call?" + urlencode({"target": target, "header": fields, **options}, doseq=True)


class Result:
    """The status, error and response of a call's future."""

    def __init__(self, response):
        assert response.status == 200, response.text
        self.status = response.headers["Call-Status"]
        self.error = response.headers["Call-Error"]
        self.code = int(response.headers["Call-Code"])
        self.outcome_unknown = response.headers["Call-Unknown"] == "yes"
        self.headers = {name.removeprefix("Reply-"): value
                        for name, value in response.headers.items() if name.startswith("Reply-")}
        self.body = response.body


class ClientTest(unittest.TestCase):
    """Stops what a test started, newest first. A program must then exit cleanly."""

    def setUp(self):
        self.threads = ThreadPoolExecutor(32)
        self.addCleanup(self.threads.shutdown)

    def close_on_cleanup(self, resource):
        self.addCleanup(resource.close)
        return resource

    def start_upstream(self, *arguments, **options):
        return self.close_on_cleanup(Upstream(*arguments, **options))

    def start_upstream_pair(self, **options):
        """Starts upstreams at 127.0.0.2 and 127.0.0.3, on the same port."""
        for _ in range(20):
            first = self.start_upstream("127.0.0.2", **options)
            try:
                return first, self.start_upstream("127.0.0.3", first.port, **options)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        self.fail("no port is free at both addresses")

    def start_resolver(self, names):
        resolver = self.close_on_cleanup(Resolver())
        resolver.names.update(names)
        return resolver

    def create_ca(self):
        return self.close_on_cleanup(CertificateAuthority())

    def run_program(self, program, settings=None, **options):
        app = App(program, settings, **options)
        self.addCleanup(lambda: app.process.returncode is None and app.stop())
        return app

    def start(self, url, settings=None, env=None, **service):
        """Starts the caller, with `url` and `service` as the settings of its upstream."""
        own = {f"upstream.service.{key}": value for key, value in {"url": url, **service}.items()}
        own["fetch.allowed_addresses"] = "127.0.0.0/8, ::1"
        self.app = self.run_program("tests/caller", {**own, **(settings or {})}, env=env)

    def serve(self, settings=None, **service):
        """Starts an upstream and a caller of it, and returns the upstream."""
        upstream = self.start_upstream()
        self.start(upstream.url(), settings, **service)
        return upstream

    def call(self, target="/", **options):
        """Calls a path of the upstream, or fetches a URL."""
        return Result(self.app.get(build_call_path(target, **options)))

    def begin_call(self, target="/", **options):
        return self.threads.submit(self.call, target, **options)

    @contextlib.contextmanager
    def send_then_disconnect(self, path, method="GET"):
        with self.app.connect() as sock:
            sock.sendall(f"{method} {path} HTTP/1.1\r\nHost: test\r\n\r\n".encode())
            yield

    def begin_queued_call(self, target):
        """With a queue of one, starts two calls and returns the one that is not rejected."""
        (refused,), (queued,) = wait([self.begin_call(target), self.begin_call(target)],
                                     TIMEOUT_SECONDS, FIRST_COMPLETED)
        self.assert_failed(refused.result(), "OW_BUSY", "queue is full")
        return queued

    def assert_body(self, result, body):
        self.assertEqual(result.status, "OW_OK", result.error)
        self.assertTrue(result.body == body, f"{len(result.body)} bytes: {result.body[:80]}")

    def assert_works(self, target="/works", **options):
        self.assert_body(self.call(target, **options), target.encode())

    def assert_failed(self, result, status, message_part=""):
        self.assertEqual(result.status, status, result.error)
        self.assertIn(message_part, result.error)
        self.assertEqual((result.code, result.body), (0, b""))

    def assert_closed(self, peer):
        self.assertTrue(peer.ended.wait(TIMEOUT_SECONDS), "the connection is still open")

    def assert_capacity(self, upstream, limit):
        """Proves that `limit` calls can be in flight at once, and no more."""
        upstream.script["/capacity"] = hang
        before = len(upstream.get_requests("/capacity"))
        calls = [self.begin_call("/capacity") for _ in range(limit)]
        upstream.wait_for_request("/capacity", before + limit)
        self.assertIn(self.call("/beyond", timeout_ms=SHORT_MS).status, ["OW_TIMEOUT", "OW_BUSY"])
        for request in upstream.get_requests("/capacity")[before:]:
            request.peer.send(build_response(b"done"))
        for call in calls:
            self.assert_body(call.result(), b"done")
