"""SIGHUP: a new program and new settings take over with no request lost, or do not take over."""
import http.client
import os
import signal
import socket
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, TIMEOUT_SECONDS, App, list_children, wait_until
from lifecycle import GatedApp
from raw_http import build_request

FAILED = "reload failed; keeping the old program and settings"
MAX_REQUESTS = 200_000  # for one client


class Client:
    """Sends requests in a loop, and never retries: any failure is raised."""

    def __init__(self, app, method, path, kept):
        self.responses = self.closed = 0
        self._connection = http.client.HTTPConnection(app.host, app.port, timeout=TIMEOUT_SECONDS)
        self._request = (method, path, b"order" if method == "POST" else None,
                         {} if kept else {"Connection": "close"})

    def run(self, done):
        try:
            while self.responses < MAX_REQUESTS and not done.wait(0.001):
                self._connection.request(*self._request)
                response = self._connection.getresponse()
                body = response.read()
                assert response.status == 200, (response.status, body)
                self.responses += 1
                self.closed += response.will_close
        finally:
            self._connection.close()


class Reloading(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.program, self.file = Path(directory.name, "service"), Path(directory.name,
                                                                        "outwait.ini")
        self.file.write_text("")
        self.install(BUILD / "probe")

    def install(self, target):
        self.program.unlink(missing_ok=True)
        self.program.symlink_to(target)

    def start(self, **options):
        return App(self.program, {"config": self.file}, **options)

    def assert_reload_fails(self, app):
        count, pid = len(app.get_logs(FAILED)), app.pid
        app.process.send_signal(signal.SIGHUP)
        line = app.wait_for_nth_log(FAILED, count + 1)
        self.assertEqual(list_children(app.process.pid), [pid])
        return line["error"]

    def test_twenty_reloads_under_load_fail_no_request(self):
        done = threading.Event()
        with App("probe", {"server.loops": 2}) as app, ThreadPoolExecutor(8) as pool:
            requests = [("GET", "/plaintext"), ("POST", "/"), ("GET", "/wait?ms=20")]
            kept, fresh = ([Client(app, *request, kept) for request in requests]
                           for kept in [True, False])
            clients = kept + fresh
            runs = [pool.submit(client.run, done) for client in clients]

            def await_more(counter, some, marks):
                wait_until(lambda: any(run.done() for run in runs) or all(
                    getattr(each, counter) > mark for each, mark in zip(some, marks)), counter)

            try:
                for count in range(20):
                    await_more("responses", clients, [each.responses + 2 for each in clients])
                    app.reload()
                    await_more("closed", kept, [count] * len(kept))  # each by the old worker
            finally:
                done.set()
            for run in runs:
                run.result()
            self.assertEqual([client.closed for client in kept], [20] * len(kept))
            wait_until(lambda: list_children(app.process.pid) == [app.pid],
                       "the old workers to end")
        self.assertEqual(len({line["pid"] for line in app.get_logs("listening")}), 21)

    def test_the_old_worker_finishes_its_work_and_serves_an_idle_connection_once_more(self):
        with GatedApp(self) as app:
            busy, idle = app.suspend_request("POST", "order"), app.open_connection()
            idle.send_request(build_request("GET /thread"))
            app.reload()
            self.assertEqual(idle.send_request(build_request("GET /thread")).headers["connection"],
                             "close")
            app.open_gate("order")
            self.assertEqual(busy.read().body, b"passed")
            busy.close()
            idle.close()
            wait_until(lambda: list_children(app.process.pid) == [app.pid], "the old worker to end")

    def test_a_stop_does_not_wait_for_the_idle_connections_of_an_old_worker(self):
        with GatedApp(self) as app:
            idle = app.open_connection()
            idle.send_request(build_request("GET /thread"))
            app.reload()
            app.process.send_signal(signal.SIGTERM)
            idle.socket.settimeout(10)  # short of the 15 s that a reload gives it
            self.assertEqual(idle.read_to_end(), b"")

    def test_new_settings_and_a_new_program_take_effect(self):
        with self.start() as app:
            self.file.write_text("[server]\nmax_body = 1\n")
            app.reload()
            self.assertEqual(app.request("POST", "/", b"ab").status, 413)
            self.install(BUILD / "tests/site")
            app.reload()
            self.assertEqual(app.get("/zeros?n=3").body, bytes(3))

    def test_a_new_address_takes_effect_and_the_old_one_closes(self):
        with self.start() as app:
            old = (app.host, app.port)
            self.file.write_text("[server]\nhost = 127.0.0.2\n")
            app.reload()
            app.await_address()
            self.assertEqual((app.host, app.get("/plaintext").status), ("127.0.0.2", 200))
            self.assertRaises(ConnectionRefusedError, socket.create_connection, old)

    def test_bad_settings_are_named_and_the_old_worker_stays(self):
        with self.start(crashes=True) as app:
            self.file.write_text("[server]\nmax_body = plenty\n")
            self.assert_reload_fails(app)
            app.wait_for_log("cannot start", f"{self.file}:2: server.max_body")
            self.file.unlink()
            self.assert_reload_fails(app)
            self.assertEqual(app.get("/plaintext").status, 200)
            self.file.write_text("")
            app.reload()

    def test_a_bad_program_leaves_the_old_worker(self):
        with self.start(crashes=True) as app:
            for target in [self.file.with_name("missing"), self.file, "/bin/false", "/bin/true"]:
                self.install(target)
                self.assert_reload_fails(app)
                self.assertEqual(app.get("/plaintext").status, 200)

    def test_a_worker_whose_hook_fails_or_hangs_does_not_take_over(self):
        self.file.write_text("[server]\nstart_ms = 200\n")
        with GatedApp(self, {"config": self.file}, crashes=True) as app:
            self.file.write_text("[test]\nhook = wait\n")
            self.assertIn("server.start_ms", self.assert_reload_fails(app))
            self.file.write_text("[test]\nhook = fail\n")
            self.assert_reload_fails(app)
            self.assertEqual(app.get("/thread").status, 200)

    def test_a_crash_is_repaired_with_what_last_served_and_not_from_the_disk(self):
        with self.start(crashes=True) as app:
            self.file.write_text("[server]\nmax_body = 1\n")
            app.reload()
            self.file.write_text("nonsense")
            self.install("/bin/false")
            os.kill(app.pid, signal.SIGKILL)
            app.wait_for_log("worker ended")
            self.assertEqual(app.request("POST", "/", b"ab").status, 413)

    def test_a_stop_in_the_middle_of_a_reload_ends_both_workers(self):
        with GatedApp(self, {"config": self.file}) as app:
            self.file.write_text("[test]\nhook = wait\n")
            app.process.send_signal(signal.SIGHUP)
            app.wait_for_log("waiting", "hook")
        self.assertEqual(len(app.get_logs("cleaned up")), 2)

    def test_a_signal_during_a_reload_brings_another(self):
        with GatedApp(self, {"config": self.file}) as app:
            self.file.write_text("[test]\nhook = wait\n")
            app.process.send_signal(signal.SIGHUP)
            app.wait_for_log("waiting", "hook")
            app.process.send_signal(signal.SIGHUP)
            app.open_gate("hook")
            app.wait_for_nth_log("reloaded", 2)

    def test_old_workers_cannot_accumulate(self):
        with GatedApp(self) as app:
            conns = []
            for number in range(7):
                conns.append(app.suspend_request("GET", f"gate{number}"))
                app.reload()
            app.process.send_signal(signal.SIGHUP)
            app.wait_for_log("reload deferred until an old worker exits")
            self.assertEqual(len(list_children(app.process.pid)), 8)
            for number, conn in enumerate(conns):
                app.open_gate(f"gate{number}")
                self.assertEqual(conn.read().status, 200)
                conn.close()
            app.wait_for_nth_log("reloaded", 8)
