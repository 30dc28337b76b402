"""The access log, log files and their rotation, and logs that cannot be written."""
import json
import os
import resource
import signal
import tempfile
import time
import unittest
from contextlib import closing, suppress
from pathlib import Path

from frames import Session
from harness import App, wait_until
from observed import send_request
from postgres import find_free_port
from upstream import Upstream, build_response, hang

ACCESS = {"log.access": "on"}


def parse_logs(data, message):
    lines = (json.loads(line) for line in data.split(b"\n")[:-1])
    return [line for line in lines if line["message"] == message]


class AccessLog(unittest.TestCase):
    def test_it_is_off_by_default(self):
        with App("tests/traced") as app:
            self.assertIsNone(app.get("/items/1").headers["X-Request-Id"])
        self.assertEqual(app.get_logs("request"), [])

    def test_the_handler_the_response_and_each_line_have_one_id(self):
        with App("tests/traced", ACCESS) as app:
            got = app.get("/items/tea?page=2")
            line = app.wait_for_log("request")
            self.assertEqual({got.headers["X-Request-Id"], line.pop("request"),
                              app.wait_for_log("looking")["request"]}, {got.text})
        self.assertGreaterEqual(line.pop("duration_us"), 0)
        del line["time"]
        self.assertEqual(line, {"level": "info", "message": "request", "method": "GET",
                                "path": "/items/tea", "route": "GET /items/{id}", "status": 200,
                                "bytes": 16, "client": "127.0.0.1"})

    def test_failures_and_disconnected_clients_have_lines(self):
        with closing(Upstream()) as web, App("tests/traced",
                                             {**ACCESS, "upstream.web.url": web.url()}) as app:
            web.script["/slow"] = hang
            self.assertEqual(len(app.get("/nowhere").headers.get_all("X-Request-Id")), 1)
            self.assertEqual(app.wait_for_log("request", "/nowhere")["status"], 404)
            with app.connect() as client:
                client.sendall(b"GET /relay/slow HTTP/1.1\r\nHost: a\r\n\r\n")
                web.wait_for_request("/slow?key=hush-query")
            line = app.wait_for_log("request", "/relay/slow")
            self.assertEqual((line["abandoned"], line.get("status")), (True, None))

    def test_a_rejection_has_a_line_with_as_much_as_can_be_trusted(self):
        routed = {"method": "GET", "path": "/items/1", "route": "GET /items/{id}"}
        too_long = "content-length: 999999999"
        with App("tests/traced", {**ACCESS, "log.level": "debug"}) as app:
            for head in [f"GET /items/1?hush HTTP/1.1\r\nHost: a\r\n{too_long}",
                         "GET /../?hush HTTP/1.1\r\nHost: a", "hush?"]:
                with app.connect() as client:
                    client.sendall(f"{head}\r\n\r\n".encode())
                    client.recv(1)
            with Session(app) as session:
                session.await_response(session.start("GET /items/1?hush", too_long, end=False))
                session.send_request("GET /../?hush")
        self.assertNotIn("hush", str(app.logs))
        lines = app.get_logs("request")
        self.assertEqual([line["request"] for line in lines],
                         [line["request"] for line in app.get_logs("request refused")])
        self.assertEqual({(line["refused"], line["client"]) for line in lines},
                         {(True, "127.0.0.1")})
        large, bad = {**routed, "status": 413}, {"method": "GET", "status": 400}
        self.assertEqual([{key: line[key] for key in large if key in line} for line in lines],
                         [large, bad, {"status": 400}, large, bad])

    def test_no_secret_is_in_any_line(self):
        settings = {**ACCESS, "log.level": "debug", "upstream.web.authorization": "Bearer hush"}
        secrets = {"Authorization": "Bearer hush", "Cookie": "a=hush", "Referer": "/?hush"}
        with closing(Upstream()) as web, App("tests/traced",
                                             {**settings, "upstream.web.url": web.url()}) as app:
            web.script["/bad"] = build_response(b"hush", "500 hush", "Set-Cookie: a=hush")
            self.assertEqual(app.get("/relay/bad?token=hush", secrets).status, 502)
            self.assertEqual(app.get("/chatter?lines=hush", secrets).status, 400)
            self.assertEqual(app.get("http://me:hush@a/?hush", secrets).status, 400)
        self.assertIn("web /bad", app.wait_for_log("request failed")["error"])
        self.assertNotIn("hush", str(app.logs))

    def test_no_secret_is_in_the_report_of_a_bad_url(self):
        for url in ["http://me:hush@a", "http://a/?key=hush", "http://a/#hush"]:
            app = App("tests/traced", {"upstream.web.url": url}, listening=False)
            self.assertEqual(app.wait(), 2)
            self.assertIn("must not", "".join(app.stray_output))
            self.assertNotIn("hush", "".join(app.stray_output))


class LogFile(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.path = Path(directory.name, "app.log")

    def start(self, settings=None, **options):
        port = find_free_port()
        app = App("tests/traced",
                  {**ACCESS, "log.file": self.path, "server.port": port, **(settings or {})},
                  listening=False, **options)
        self.addCleanup(app.kill)
        app.host, app.port = "127.0.0.1", port

        def try_request():
            with suppress(ConnectionError):
                return app.get("/first")
        wait_until(try_request, "the application")
        return app

    def create_stalled_pipe(self):
        os.mkfifo(self.path)
        reader = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reader, True)
        pipe = os.fdopen(reader, "rb", buffering=0)
        self.addCleanup(pipe.close)
        return pipe

    def test_users_text_stays_text(self):
        app = self.start({"log.format": "text"})
        app.get('/items/a%0Ab%1B"status=500')
        app.stop()
        text = self.path.read_text()
        self.assertIn(r'looking item="a\nb\u001b\"status=500" request=', text)
        self.assertIn(r'request method=GET path="/items/a%0Ab%1B\"status=500" route=', text)

    def test_access_lines_are_written_whatever_the_level(self):
        app = self.start({"log.level": "error"})
        app.stop()
        self.assertEqual(json.loads(self.path.read_text())["path"], "/first")

    def test_a_renamed_file_is_replaced_and_no_line_is_lost(self):
        app = self.start()
        for number in range(60):
            if number % 20 == 10:
                self.path.rename(self.path.with_suffix(f".{number}"))
            app.get(f"/items/{number}")
            wait_until(self.path.exists, "a new file")
        app.stop()
        files = sorted(self.path.parent.iterdir())
        self.assertEqual(len(files), 4)
        self.assertEqual([line["path"] for file in files
                          for line in parse_logs(file.read_bytes(), "request")],
                         ["/first", *(f"/items/{number}" for number in range(60))])

    def test_a_file_that_cannot_be_opened_is_named(self):
        app = App("tests/traced", {"log.file": self.path / "x"}, listening=False)
        self.assertEqual(app.wait(), 1)
        self.assertEqual(app.wait_for_log("cannot open log.file")["file"], str(self.path / "x"))

    def test_a_full_disk_stops_no_request_and_the_loss_is_reported_later(self):
        self.path.symlink_to("/dev/full")
        app = self.start({"log.level": "warn", "log.access": "off"})
        self.assertEqual(app.get("/chatter?lines=5000").status, 204)
        self.path.unlink()
        extra = 0
        while not (self.path.exists() and self.path.stat().st_size) and extra < 5000:
            app.get("/chatter")
            extra += 1
        app.stop()
        self.assert_line_total(self.path.read_bytes(), 5000 + extra)

    def test_lines_that_are_dropped_are_a_metric(self):
        self.path.symlink_to("/dev/full")
        port = find_free_port()
        app = self.start({"log.level": "warn", "log.access": "off", "diagnostics.port": port})
        app.get("/chatter?lines=2000")
        wait_until(lambda: "\noutwait_log_lines_dropped_total 2000\n" in
                   send_request(f"//127.0.0.1:{port}", "/metrics").text, "the count")

    def test_a_line_that_was_truncated_does_not_corrupt_the_next(self):
        app = self.start({"server.supervisor": "off", "log.access": "off", "log.level": "warn"})
        baseline = resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (100, baseline[1]))
        app.get("/chatter")
        wait_until(lambda: self.path.stat().st_size == 100, "part of a line")
        resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, baseline)
        app.get("/chatter")
        app.stop()
        self.assertTrue(parse_logs(self.path.read_bytes().split(b"\n", 1)[1], "chatter"))

    def assert_line_total(self, data, total):
        dropped = sum(line["count"] for line in parse_logs(data, "log lines were dropped"))
        self.assertGreater(dropped, 0)
        self.assertEqual(len(parse_logs(data, "chatter")) + dropped, total)

    def test_a_stalled_pipe_stops_no_request_and_the_loss_is_reported_later(self):
        pipe = self.create_stalled_pipe()
        app = self.start({"log.level": "warn", "log.access": "off"})
        for _ in range(5):
            self.assertEqual(app.get("/chatter?lines=1000").status, 204)
        app.process.send_signal(signal.SIGTERM)
        self.assert_line_total(pipe.readall(), 5000)

    def test_a_stalled_pipe_does_not_keep_it_from_stopping(self):
        self.create_stalled_pipe()
        app = self.start()
        app.get("/chatter?lines=2000")
        app.stop()

    def end_in_handler(self, app, query):
        with self.assertRaises(ConnectionError):
            app.get(f"/chatter?{query}")

    def test_a_crash_is_reported_behind_a_slow_reader(self):
        pipe = self.create_stalled_pipe()
        app = self.start({"server.supervisor": "off"})
        with app.connect() as client:
            client.sendall(b"GET /chatter?lines=200&crash=1 HTTP/1.1\r\nHost: a\r\n\r\n")
            data = b""
            while chunk := pipe.read(4096):
                data += chunk
                time.sleep(0.002)  # which keeps the pipe full
        self.assertEqual(parse_logs(data, "crashed")[0]["in"], "GET /chatter")
        self.assertTrue(parse_logs(data, "backtrace"))

    def test_a_supervised_crash_is_reported_in_the_file(self):
        app = self.start(crashes=True)
        self.end_in_handler(app, "crash=1")
        for message in ["crashed", "worker ended", "backtrace"]:
            wait_until(lambda: parse_logs(self.path.read_bytes(), message), message)

    def test_a_crash_is_reported_on_standard_error_if_the_disk_is_full(self):
        self.path.symlink_to("/dev/full")
        app = self.start({"server.supervisor": "off"})
        self.end_in_handler(app, "crash=1")
        self.assertEqual(app.wait_for_log("crashed")["signal"], "SIGABRT")

    def test_a_program_that_calls_exit_loses_nothing(self):
        app = self.start({"server.supervisor": "off"}, env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.end_in_handler(app, "lines=500&exit=1")
        app.wait()
        self.assertEqual(len(parse_logs(self.path.read_bytes(), "chatter")), 500)


if __name__ == "__main__":
    unittest.main()
