"""systemd notifications and socket activation."""
import os
import signal
import socket
import tempfile
import time
import unittest
from pathlib import Path

from harness import TIMEOUT_SECONDS, App
from lifecycle import GatedApp
from raw_http import RawConnection, build_request


class Notification(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.file = Path(directory.name, "outwait.ini")
        self.file.write_text("")
        self.manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.addCleanup(self.manager.close)
        self.manager.bind(f"{directory.name}/notify")
        self.manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self.manager.settimeout(TIMEOUT_SECONDS)

    def start(self, settings=None, env=None, **options):
        self.app = GatedApp(self, {"config": self.file, **(settings or {})},
                            env={"NOTIFY_SOCKET": self.manager.getsockname(), **(env or {})},
                            **options)
        return self.app

    def receive_notification(self):
        """Returns the next notification, which systemd accepts only from the main process."""
        text, [(_, _, sender)], _, _ = self.manager.recvmsg(4096, 64)
        self.assertEqual(memoryview(sender).cast("i")[0], self.app.process.pid)
        return dict(line.split("=", 1) for line in text.decode().splitlines())

    def test_it_is_ready_only_after_its_hooks_and_notifies_when_it_stops(self):
        for supervisor in ["on", "off"]:
            with self.start({"server.supervisor": supervisor, "test.hook": "wait"},
                            listening=False) as app:
                app.wait_for_log("waiting", "hook")
                self.manager.setblocking(False)
                self.assertRaises(BlockingIOError, self.receive_notification)
                self.manager.settimeout(TIMEOUT_SECONDS)
                app.open_gate("hook")
                self.assertEqual(self.receive_notification()["READY"], "1")
            self.assertEqual(self.receive_notification()["STOPPING"], "1")

    def test_a_reload_ends_in_readiness_whether_or_not_it_works(self):
        with self.start(crashes=True) as app:
            self.receive_notification()
            for text, status in [("", "Serving"), ("nonsense", "reload failed")]:
                self.file.write_text(text)
                requested_at = time.monotonic_ns() // 1000
                app.process.send_signal(signal.SIGHUP)
                started, ended = self.receive_notification(), self.receive_notification()
                self.assertEqual((started["RELOADING"], ended["READY"]), ("1", "1"))
                self.assertTrue(
                    requested_at <= int(started["MONOTONIC_USEC"]) <= time.monotonic() * 1e6)
                self.assertIn(status, ended["STATUS"])

    def assert_watchdog_pings(self, settings):
        with self.start(settings, {"WATCHDOG_USEC": 200_000}):
            self.assertIn("READY", self.receive_notification())
            self.assertEqual([self.receive_notification() for _ in range(3)],
                             [{"WATCHDOG": "1"}] * 3)
            self.manager.close()  # otherwise a full queue would block the sender

    def test_the_watchdog_is_pinged(self):
        self.assert_watchdog_pings({})

    def test_the_watchdog_is_pinged_with_no_supervisor(self):
        self.assert_watchdog_pings({"server.supervisor": "off"})

    def test_the_watchdog_is_not_pinged_for_a_worker_that_hangs(self):
        app = self.start(env={"WATCHDOG_USEC": 40_000})
        os.kill(app.pid, signal.SIGSTOP)
        self.manager.settimeout(0.2)
        with self.assertRaises(TimeoutError):
            for _ in range(2000):
                self.receive_notification()


class Activation(unittest.TestCase):
    def create_listener(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        return listener

    def start(self, sockets, settings=None, **options):
        """Passes (name, socket) pairs as systemd does, starting at descriptor 3."""
        fds = [each.fileno() for _, each in sockets]
        moves = [f"{100 + i}<&{fd}-" for i, fd in enumerate(fds)]
        moves += [f"{3 + i}<&{100 + i}-" for i in range(len(fds))]
        env = {"LISTEN_FDS": len(fds), "LISTEN_FDNAMES": ":".join(name for name, _ in sockets)}
        script = f'exec {" ".join(moves)}; LISTEN_PID=$$ exec "$@"'
        app = App("probe", settings, env, wrapper=["bash", "-c", script, "bash"], pass_fds=fds,
                  **options)
        self.addCleanup(app.kill)
        return app

    def test_the_socket_is_served_through_a_reload_a_crash_and_a_restart(self):
        listener = self.create_listener()
        with self.start([("shop.socket", listener)], crashes=True) as app:
            self.assertEqual((app.host, app.port), listener.getsockname())
            app.reload()
            self.assertEqual(app.get("/plaintext").status, 200)
            os.kill(app.pid, signal.SIGKILL)
            app.wait_for_log("worker ended")
            self.assertEqual(app.get("/plaintext").status, 200)
        with RawConnection(app, build_request("GET /plaintext", "Connection: close")) as waiting:
            with self.start([("shop.socket", listener)], {"server.supervisor": "off"}):
                self.assertEqual(waiting.read().status, 200)

    def test_sockets_are_distinguished_by_name(self):
        spare, listener = self.create_listener(), self.create_listener()
        with self.start([("spare", spare), ("server", listener)]) as app:
            self.assertEqual(app.port, listener.getsockname()[1])
            app.wait_for_log("nothing accepts on a socket from systemd", "spare")

    def test_sockets_that_cannot_be_used_fail_startup(self):
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        self.addCleanup(datagrams.close)
        for sockets, advice in [
                ([("shop.socket", datagrams)], "ListenStream="),
                ([("shop.socket", self.create_listener()) for _ in range(2)],
                 "FileDescriptorName=")]:
            app = self.start(sockets, listening=False)
            self.assertEqual(app.wait(), 1)
            app.wait_for_log("cannot use systemd's sockets", advice)

    def test_sockets_that_are_meant_for_another_process_are_ignored(self):
        with App("probe", env={"LISTEN_FDS": 1, "LISTEN_PID": os.getpid()}) as app:
            self.assertEqual(app.get("/plaintext").status, 200)
