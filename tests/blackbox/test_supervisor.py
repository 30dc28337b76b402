"""The supervisor: replacing a worker, forwarding signals, and leaving no process behind."""
import os
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import App, list_children, wait_until
from lifecycle import GatedApp
from raw_http import RawConnection, build_request

NAMESPACE = ["unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child"]


def has_ended(pid):
    try:
        return "(zombie)" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def kill_worker(app):
    """Kills the one worker, once there is one, and waits until the supervisor knows."""
    count = len(app.get_logs("worker ended"))
    [pid] = wait_until(lambda: list_children(app.process.pid), "a worker")
    os.kill(pid, signal.SIGKILL)
    return app.wait_for_nth_log("worker ended", count + 1)


class Crashes(unittest.TestCase):
    def test_a_crash_loses_its_request_and_refuses_no_connection(self):
        app = App("probe")
        self.addCleanup(app.kill)
        first = app.pid
        resource.prlimit(first, resource.RLIMIT_CORE, (0, 0))
        with RawConnection(app, build_request("GET /crash")) as conn:
            self.assertEqual(conn.read_to_end(), b"")
        self.assertEqual(app.get("/plaintext").status, 200)
        self.assertEqual(app.wait_for_log("worker ended")["pid"], first)
        successor = app.wait_for_nth_log("listening", 2)["pid"]
        wait_until(lambda: list_children(app.process.pid) == [successor], "the reporter to end")
        with self.assertRaisesRegex(AssertionError, "worker ended"):  # as any other test would
            app.stop()

    def test_replacing_a_worker_leaks_no_descriptor(self):
        def get_descriptor_counts():
            return [len(os.listdir(f"/proc/{pid}/fd")) for pid in [app.process.pid, app.pid]]

        with App("probe", crashes=True) as app:
            app.reload()  # until the first, the supervisor may not have been handed the socket
            wait_until(lambda: list_children(app.process.pid) == [app.pid], "the old worker to end")
            before = get_descriptor_counts()
            for number in [3, 4, 5]:
                kill_worker(app)
                app.wait_for_nth_log("listening", number)
            wait_until(lambda: all(map(int.__le__, get_descriptor_counts(), before)),
                       f"{before} descriptors")

    def loop_until_paused(self, pauses):
        app = GatedApp(self, {"test.hook": "wait"}, crashes=True, listening=False)
        app.open_gate("hook")
        app.await_address()
        (app.gates / "hook").unlink()
        for _ in range(3 + pauses):
            self.assertEqual(kill_worker(app)["signal"], "Killed")
        app.wait_for_nth_log("worker crash loop; backing off", pauses)
        return app

    def test_a_crash_loop_backs_off_and_connections_wait_it_out(self):
        app = self.loop_until_paused(3)
        conn = app.open_connection(build_request("GET /thread"))
        app.open_gate("hook")
        self.assertEqual(conn.read().status, 200)
        conn.close()
        app.stop()
        self.assertEqual([line["ms"] for line in app.get_logs("worker crash loop; backing off")],
                         [100, 200, 400])

    def test_workers_that_become_ready_are_never_kept_waiting_long(self):
        with App("probe", crashes=True) as app:
            for number in range(2, 10):
                kill_worker(app)
                app.wait_for_nth_log("listening", number)
                app.get("/plaintext")
        # One that served for a second, on a slow machine, begins the count again.
        backoffs = app.get_logs("worker crash loop; backing off")
        self.assertLessEqual({line["ms"] for line in backoffs},
                             {25})

    def test_it_can_be_stopped_in_a_crash_loop(self):
        self.loop_until_paused(2).stop()

    def test_a_crash_in_the_first_start_is_not_retried(self):
        app = GatedApp(self, {"test.hook": "wait"}, crashes=True, listening=False)
        app.wait_for_log("waiting", "hook")
        kill_worker(app)
        self.assertEqual(app.wait(), 128 + signal.SIGKILL)
        self.assertEqual(len(app.get_logs("hook ran")), 1)

    def test_a_failure_to_start_is_reported_once(self):
        app = GatedApp(self, {"test.hook": "fail"}, listening=False)
        self.assertEqual(app.wait(), 1)
        self.assertEqual([line["error"] for line in app.logs if line["level"] == "error"],
                         ["the ledger is locked"])

    def test_no_worker_outlives_a_killed_supervisor(self):
        app = GatedApp(self)
        app.suspend_request("GET", "old")
        app.reload()
        workers = list_children(app.process.pid)
        self.assertEqual(len(workers), 2)
        os.kill(app.pid, signal.SIGSTOP)  # so that it cannot notice by itself
        app.process.kill()
        wait_until(lambda: all(map(has_ended, workers)), "the workers to end")

    def test_with_no_supervisor_one_process_serves_and_drains(self):
        app = GatedApp(self, {"server.supervisor": "off"})
        self.assertEqual((app.pid, list_children(app.pid)), (app.process.pid, []))
        conn = app.suspend_request("GET", "last")
        app.process.send_signal(signal.SIGTERM)
        app.wait_for_log("stopping")
        app.open_gate("last")
        self.assertEqual(conn.read().status, 200)
        conn.close()
        self.assertEqual((app.wait(), app.stray_output), (0, []))


class Signals(unittest.TestCase):
    def test_a_signal_to_both_processes_drains_once(self):
        for number in [signal.SIGINT, signal.SIGTERM]:
            app = GatedApp(self, start_new_session=True)
            conn, idle = app.suspend_request("GET", "last"), app.open_connection()
            idle.send_request(build_request("GET /thread"))
            os.killpg(app.process.pid, number)
            self.assertEqual(idle.read_to_end(), b"")
            app.open_gate("last")
            self.assertEqual(conn.read().status, 200)
            conn.close()
            self.assertEqual((app.wait(), app.stray_output), (0, []))
            self.assertEqual(len(app.get_logs("stopping")), 1)

    def test_the_user_signals_reach_the_worker(self):
        with GatedApp(self) as app:
            app.request("POST", "/signal")
            for number in [signal.SIGUSR1, signal.SIGUSR2]:
                app.process.send_signal(number)
                wait_until(lambda: app.get("/signal").text == str(int(number)), number.name)

    def test_a_worker_begins_where_the_program_did_before_its_constructors(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        (directory / "inner/inner").mkdir(parents=True)
        with GatedApp(self, env={"DESCEND": "inner"}, cwd=directory) as app:
            self.assertEqual(Path(f"/proc/{app.pid}/cwd").resolve(), directory / "inner")

    def test_a_user_signal_with_no_handler_is_ignored(self):
        with GatedApp(self) as app:
            os.kill(app.pid, signal.SIGUSR2)
            self.assertEqual(app.get("/thread").status, 200)

    def test_as_process_1_it_reaps_orphans_replaces_workers_and_stops(self):
        if subprocess.run([*NAMESPACE, "true"], capture_output=True).returncode:
            self.skipTest("this machine allows no new namespaces")
        app = App("probe", crashes=True,
                  wrapper=[*NAMESPACE, "sh", "-c", 'sleep 60 2>&- & exec "$@"', "sh"])
        self.addCleanup(app.kill)
        [supervisor] = list_children(app.process.pid)
        self.assertRegex(Path(f"/proc/{supervisor}/status").read_text(), r"NSpid:.*\t1\n")
        failing = list_children(supervisor)
        self.assertEqual(len(failing), 2)
        for pid in failing:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not set(failing) & set(list_children(supervisor)), "both to be reaped")
        self.assertEqual(app.get("/plaintext").status, 200)
        os.kill(supervisor, signal.SIGTERM)
        self.assertEqual((app.wait(), app.stray_output), (0, []))
