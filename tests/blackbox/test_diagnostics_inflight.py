"""Requests in flight, and the waterfalls of those that were slow or failed."""
import signal
import tempfile
import unittest
from pathlib import Path

from frames import Session
from harness import App, wait_until
from observed import PAGES, Observed, send_request
from upstream import build_response

HANG = "/hang?key=upstream-secret"


def get_wait_tree(waits):
    return {wait["label"]: get_wait_tree(wait.get("waits", [])) for wait in waits}


def wait_for_samples(app, ring, count=1):
    return wait_until(lambda: len(each := app.get_diagnostics("/recent").json[ring]) >= count
                      and each, ring)


class InFlight(unittest.TestCase):
    def test_a_request_shows_its_age_its_time_left_and_its_tree(self):
        with Observed(self, {"server.loops": 2}) as app:
            app.begin_request("/tree/oak")
            app.stock.wait_for_request(HANG)
            [request] = app.get_diagnostics("/requests").json["requests"]
            self.assertEqual([request[key] for key in ("route", "path", "state")],
                             ["GET /tree/{name}", "/tree/oak", "handling"])
            self.assertGreater(request["age_ms"], 0)
            self.assertAlmostEqual(request["age_ms"] + request["left_ms"], 60000, delta=1)
            self.assertEqual(get_wait_tree(request["waits"]),
                             {"a delay of 600000 ms": {}, "task look_up": {"GET stock /hang": {}}})

    def test_a_background_job_is_listed(self):
        with Observed(self) as app:
            app.get("/job")
            call = app.stock.wait_for_request("/job")
            [job] = app.get_diagnostics("/requests").json["jobs"]
            self.assertEqual((job["name"], get_wait_tree(job["waits"])),
                             ("linger", {"GET stock /job": {}}))
            call.peer.send(build_response())

    def test_many_requests_on_one_route_do_not_hide_another(self):
        with Observed(self) as app:
            for _ in range(450):
                app.begin_request("/sleep?ms=600000")
            app.await_metric('outwait_requests_in_flight{loop="0"}', 450)
            app.begin_request("/tree/last")
            app.stock.wait_for_request(HANG)
            snapshot = app.get_diagnostics("/requests").json
            self.assertEqual(snapshot["loops"][0]["in_flight"], 451)
            self.assertEqual([each["path"] for each in snapshot["requests"]],
                             ["/sleep"] * 200 + ["/tree/last"])

    def test_streams_show_no_deadline_and_hide_no_other_request(self):
        with Observed(self) as app:
            for path in ["/stream", "/other-stream"] * 200:
                app.begin_request(f"{path}?ms=600000").recv(1)
            app.begin_request("/tree/last")
            app.stock.wait_for_request(HANG)
            *streams, last = app.get_diagnostics("/requests").json["requests"]
            self.assertEqual([(each["state"], each["left_ms"]) for each in streams],
                             [("streaming", None)] * 100)
            self.assertEqual(last["path"], "/tree/last")

    def test_a_blocked_loop_is_named_while_it_is_blocked(self):
        with Observed(self, {"server.watchdog_ms": "off"}) as app:
            app.get_diagnostics("/requests")
            app.begin_request("/hold/loop")
            app.wait_for_log("holding")
            [loop] = app.get_diagnostics("/requests").json["loops"]
            self.assertEqual((loop["blocked"], loop["running"]), (True, "GET /hold/loop"))
            wait_until(lambda: app.get_metrics()['outwait_loop_lag_seconds{loop="0"}'] > 0.3,
                       "the lag")
            app.release()
            wait_until(lambda: not app.get_diagnostics("/requests").json["loops"][0]["blocked"],
                       "the loop")

    def test_a_signal_logs_them_with_no_listener_and_still_reaches_the_program(self):
        with Observed(self, {"diagnostics.port": "off"}) as app:
            app.begin_request("/tree/oak?token=query-secret")
            app.stock.wait_for_request(HANG)
            app.process.send_signal(signal.SIGUSR1)
            line = app.wait_for_log("in flight")
            self.assertEqual((line["path"], line["waits"]),
                             ("/tree/oak", "a delay of 600000 ms, task look_up (GET stock /hang)"))
            wait_until(lambda: app.get("/signals").text == "1", "the program's handler")


class Recent(unittest.TestCase):
    def test_a_failed_request_has_its_waterfall(self):
        with Observed(self) as app:
            app.begin_request("/tree/oak")
            app.stock.wait_for_request(HANG).peer.send(build_response(b"", "500 Oops"))
            [request] = wait_for_samples(app, "failed")
            self.assertEqual((request["path"], request["status"]), ("/tree/oak", 502))
            spans = {each["label"]: each for each in request["operations"]}
            quick, hang = spans["GET stock /quick"], spans["GET stock /hang"]
            self.assertEqual((quick["status"], hang["status"]), ("OW_OK", request["cause"]))
            self.assertEqual(spans["a delay of 600000 ms"]["status"], "OW_CANCELLED")
            self.assertLess(quick["start_ms"], hang["end_ms"])
            self.assertLessEqual(hang["end_ms"], request["duration_ms"])

    def test_only_a_slow_request_is_kept_as_slow(self):
        for limit, paths in [("20", ["/sleep"]), ("10m", [])]:
            with Observed(self, {"diagnostics.slow_ms": limit}) as app:
                app.get("/sleep?ms=25")
                app.get("/fail/x?password=")
                wait_for_samples(app, "failed")
                self.assertEqual([each["path"]
                                  for each in app.get_diagnostics("/recent").json["slow"]], paths)

    def test_a_file_that_is_sent_in_chunks_can_be_slow(self):
        directory = self.enterContext(tempfile.TemporaryDirectory())
        Path(directory, "large.bin").write_bytes(bytes(4 << 20))
        with App("tests/files", {"diagnostics.slow_ms": 0}, env={"FILES": directory}) as app:
            with Session(app) as session:
                self.assertEqual(session.send_request("GET /large.bin").status, 200)
            url = app.wait_for_log("diagnostics")["url"]
            wait_until(lambda: send_request(url, "/recent").json["slow"], "the request")

    def test_any_path_makes_valid_json(self):
        with Observed(self) as app:
            for name in ['"\\', "%0A%01", "%C3%A9" * 300, "a" * 5000]:
                app.get(f"/fail/{name}?password=")
            self.assertLessEqual(max(len(each["path"])
                                     for each in wait_for_samples(app, "failed", 4)), 200)

    def test_no_secret_appears_anywhere(self):
        with Observed(self, {"upstream.stock.authorization": "Bearer config-secret"}) as app:
            headers = ["Cookie: id=cookie-secret", "Authorization: Bearer header-secret"]
            app.begin_request("/fail/x?password=query-secret", *headers)
            app.begin_request("/tree/a?token=query-secret", *headers)
            app.stock.wait_for_request(HANG).peer.send(build_response(b"reply-secret", "500 Oops"))
            wait_for_samples(app, "failed", 2)
            app.begin_request("http://x/tree/b?token=query-secret", *headers)
            app.stock.wait_for_request(HANG, 2)
            app.process.send_signal(signal.SIGUSR1)
            shown = [str(app.wait_for_log("in flight", "/tree/b"))]
            shown += [app.get_diagnostics(path).text for path in PAGES]
            self.assertNotIn("secret", "".join(shown))
