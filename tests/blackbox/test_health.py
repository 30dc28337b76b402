"""Crash reports, the watchdog, and the endpoints for liveness and readiness."""
import os
import resource
import shutil
import signal
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, App, list_children, wait_until
from raw_http import RawConnection, build_request

PROGRAM = "tests/health"
SANITIZED = bool(os.environ.get("SANITIZE"))
BLOCKED = "a loop is blocked"


def run_concurrently(check, *cases):
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(check, cases))


class Crashes(unittest.TestCase):
    def setUp(self):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def crash(self, target, number):
        app = App(PROGRAM, {"server.supervisor": "off"})
        self.addCleanup(app.kill)
        with RawConnection(app, build_request(f"GET {target}?signal={int(number)}")):
            status = app.wait()
        if SANITIZED and number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE):
            self.assertIn("Sanitizer", "".join(app.stray_output))
        else:
            self.assertEqual(status, -number)
        self.assertEqual(app.wait_for_log("crashed")["signal"], number.name)
        self.assertRegex(app.wait_for_log("backtrace")["frames"],
                         r"go_wrong \(apps/health\.c:\d+\) < crash")
        return app

    def assert_named(self, route, number):
        app = self.crash(route, number)
        self.assertEqual(app.wait_for_log("crashed")["in"], f"GET {route}")
        self.assertEqual(app.wait_for_log("crashed")["request"],
                         app.wait_for_log("about to crash")["request"])

    def test_each_fatal_signal_is_reported_and_then_ends_the_process(self):
        run_concurrently(lambda name: self.assert_named("/crash/task", signal.Signals[name]),
                         "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT")

    def test_a_crash_on_the_pool_names_its_route(self):
        self.assert_named("/crash/pool", signal.SIGSEGV)

    def test_a_crash_on_the_loops_own_stack_has_a_backtrace(self):
        self.crash("/crash/loop", signal.SIGSEGV)

    @unittest.skipIf(SANITIZED, "a sanitizer replaces the allocator")
    def test_a_crash_inside_the_allocator_has_a_backtrace(self):
        with App(PROGRAM, crashes=True) as app, RawConnection(app,
                                                              build_request("GET /crash/free")):
            self.assertRegex(app.wait_for_log("backtrace")["frames"],
                             r"crash_in_free \(apps/health\.c:\d+")
            app.wait_for_nth_log("listening", 2)
            self.assertIn("double free", app.stray_output.pop())

    def test_a_backtrace_survives_the_replacement_of_the_executable(self):
        with tempfile.TemporaryDirectory() as directory:
            program = Path(shutil.copy(BUILD / PROGRAM, directory))
            with App(program, crashes=True) as app:
                program.unlink()
                program.write_text("the next release")
                with RawConnection(app,
                                   build_request(f"GET /crash/task?signal={int(signal.SIGABRT)}")):
                    self.assertIn("go_wrong (apps/health.c:",
                                  app.wait_for_log("backtrace")["frames"])
                app.wait_for_nth_log("listening", 2)

    def test_neither_clients_nor_the_successor_wait_for_the_backtrace(self):
        with App(PROGRAM, {"server.loops": 2},
                 crashes=True) as app, RawConnection(app) as unrelated_client:
            unrelated_client.send_request(build_request("GET /pid"))
            first = app.pid
            with RawConnection(app, build_request("GET /crash/stuck")) as conn:
                self.assertEqual((conn.read_to_end(), unrelated_client.read_to_end()), (b"", b""))
            successor = int(app.get("/pid").text)
            self.assertEqual(app.wait_for_log("worker ended")["pid"], first)
            [reporter] = set(list_children(app.process.pid)) - {successor}
            wait_until(lambda: f" {reporter} " in Path("/proc/locks").read_text(), "its lock")
            self.assertEqual(app.get_logs("backtrace"), [])

            with RawConnection(app, build_request("GET /crash/stuck")):
                app.wait_for_log("no backtrace")  # reporter processes do not accumulate
            os.kill(reporter, signal.SIGKILL)
            wait_until(lambda: list_children(app.process.pid) == [
                app.wait_for_nth_log("listening", 3)["pid"]], "the reporters to be reaped")

            with RawConnection(app, build_request(f"GET /crash/task?signal={int(signal.SIGABRT)}")):
                self.assertIn("go_wrong", app.wait_for_log("backtrace")["frames"])
            app.wait_for_nth_log("listening", 4)


class Watchdog(unittest.TestCase):
    def stall(self, mode):
        ms = 300 if mode == "compute" else 700  # a busy machine stretches the first
        with App(PROGRAM, {"server.watchdog_ms": 60}) as app:
            self.assertEqual(app.get(f"/hold/{mode}?ms={ms}").text, "whole")
            self.assertEqual(app.wait_for_log(BLOCKED)["in"], "GET /hold/{how}")
        self.assertEqual(len(app.get_logs(BLOCKED)), 1)
        return app

    def test_a_stall_is_logged_once_with_its_backtrace_and_is_not_interrupted(self):
        def check(mode):
            app = self.stall(mode)
            self.assertRegex(app.wait_for_log(BLOCKED)["frames"],
                             r"hold_the_loop \(apps/health\.c:\d+")
            self.assertEqual(app.wait_for_log(BLOCKED)["request"],
                             app.wait_for_log("holding")["request"])
        run_concurrently(check, "sleep", "compute",
                         *(["poll"] if os.uname().machine == "x86_64" else []))

    def test_a_call_that_a_signal_would_end_is_named_and_left_alone(self):
        self.assertIn("recv", self.stall("recv").wait_for_log(BLOCKED)["frames"])

    def test_stalls_in_quick_succession_share_a_report(self):
        with App(PROGRAM, {"server.watchdog_ms": 100}) as app:
            start = time.monotonic()
            for _ in range(4):
                app.get("/hold/sleep?ms=250")
            app.wait_for_log(BLOCKED)
            self.assertLessEqual(len(app.get_logs(BLOCKED)), 1 + time.monotonic() - start)

    def test_time_without_a_processor_is_not_a_stall(self):
        with App(PROGRAM, {"server.watchdog_ms": 400}) as app, ThreadPoolExecutor() as pool:
            response = pool.submit(app.get, "/hold/compute?ms=150")
            app.wait_for_log("holding")
            for _ in range(4):
                os.kill(app.pid, signal.SIGSTOP)
                time.sleep(0.25)
                os.kill(app.pid, signal.SIGCONT)
                time.sleep(0.01)
            self.assertEqual(response.result().text, "whole")
        self.assertEqual(app.get_logs(BLOCKED), [])


class Endpoints(unittest.TestCase):
    def test_they_are_outside_filters_and_override_a_parameter(self):
        with App(PROGRAM) as app:
            self.assertEqual(app.get("/pid", {"X-Stranger": "1"}).status, 401)
            for path in "/healthz", "/readyz":
                response = app.get(path, {"X-Stranger": "1"})
                self.assertEqual((response.status, response.text), (200, "ok\n"))

    def test_a_check_that_fails_or_hangs_fails_readiness_alone(self):
        with App(PROGRAM, {"health.timeout_ms": 300}) as app:
            for state in 1, 2:
                app.get(f"/store?state={state}")
                response = app.get("/readyz")
                self.assertEqual((response.status, response.text), (503, "failed: store\n"))
                self.assertEqual(app.get("/healthz").status, 200)
            app.wait_for_log("not ready", "the disk is full")
            app.get("/store?state=0")
            wait_until(lambda: app.get("/readyz").status == 200, "readiness")

    def test_a_path_can_be_moved_or_dropped_and_the_applications_own_route_wins(self):
        with App(PROGRAM, {"health.live_path": "/pid", "health.ready_path": "/a/b"}) as app:
            self.assertTrue(app.get("/pid").text.isdigit())
            self.assertEqual(app.get("/a/b").text, "ok\n")
        with App(PROGRAM, {"health.live_path": "off"}) as app:
            self.assertTrue(app.get("/healthz").text.isdigit())

    def test_a_bad_path_is_rejected_by_name(self):
        for path in "", "healthz", "/a/{b}":
            app = App(PROGRAM, {"health.live_path": path}, listening=False)
            self.assertEqual(app.wait(), 2)
            self.assertIn("must be a plain path", "".join(app.stray_output))
