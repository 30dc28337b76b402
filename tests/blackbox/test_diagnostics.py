"""The diagnostics listener, and its metrics."""
import os
import signal
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

from collector import PATH, Collector
from harness import wait_until
from observed import PAGES, Observed
from upstream import build_response


class Listener(unittest.TestCase):
    def test_each_instance_has_its_own_on_loopback_and_off_the_public_port(self):
        with Observed(self, {"server.host": "127.0.0.2"}) as one, Observed(self) as other:
            self.assertEqual(urlsplit(one.url).hostname, "127.0.0.1")
            self.assertNotEqual(one.url, other.url)
            for path in PAGES:
                self.assertEqual((one.get_diagnostics(path).status, one.get(path).status),
                                 (200, 404), path)

    def test_it_can_be_turned_off(self):
        with Observed(self, {"diagnostics.port": "off"}) as app:
            self.assertEqual(app.get("/sleep").status, 204)
            self.assertEqual(app.get_logs("diagnostics"), [])

    def test_a_wrong_setting_is_named(self):
        for name, value in [("port", "70000"), ("port", "no"), ("host", "example")]:
            app = Observed(self, {f"diagnostics.{name}": value}, listening=False)
            self.assertEqual(app.wait(), 2)
            self.assertIn(f'diagnostics.{name}: "{value}" must be', "".join(app.stray_output))

    def test_a_port_in_use_fails_startup(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            app = Observed(self, {"diagnostics.port": taken.getsockname()[1]}, listening=False)
            self.assertEqual(app.wait(), 1)
            app.wait_for_log("cannot listen: set diagnostics.host and diagnostics.port")

    def test_a_name_that_is_not_its_own_is_rejected(self):
        with Observed(self, {"diagnostics.allowed_hosts": "shop.test, Other.test"}) as app:
            for host in ["localhost:1", "127.0.0.1", "[::1]:80", "shop.test:90", "other.TEST"]:
                self.assertEqual(app.get_diagnostics("/metrics", {"Host": host}).status, 200, host)
            for host in ["evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "a.shop.test"]:
                for path in PAGES:
                    self.assertEqual(app.get_diagnostics(path, {"Host": host}).status, 403, host)

    def test_it_only_reads(self):
        with Observed(self) as app:
            self.assertEqual(app.get_diagnostics("/metrics", method="POST").status, 405)
            self.assertEqual(app.get_diagnostics("/metrics", method="HEAD").status, 200)
            for path in ["/sleep", "/index.html/", "/pages.c"]:
                self.assertEqual(app.get_diagnostics(path).status, 404, path)

    def test_it_keeps_its_port_and_responds_through_reloads(self):
        with Observed(self) as app, ThreadPoolExecutor() as threads:
            url = app.url
            reloads = threads.submit(lambda: [app.reload() for _ in range(3)])
            wait_until(lambda: self.assertEqual(app.get_diagnostics("/metrics").status, 200)
                       or reloads.done(), "the reloads")
            reloads.result()
            self.assertEqual(app.url, url)
            wait_until(lambda: app.get_diagnostics("/history").json["pid"] == app.pid,
                       "the newest worker")

    def test_a_client_that_stalls_does_not_block_a_stop(self):
        with socket.socket() as stalled:
            with Observed(self) as app:
                stalled.connect(("127.0.0.1", urlsplit(app.url).port))
                stalled.sendall(b"GET /metrics HT")
                self.assertEqual(app.get_diagnostics("/metrics").status, 200)
            self.assertEqual(stalled.recv(100), b"")  # and not the 408 of its own timeout

    def test_it_keeps_its_port_after_a_crash(self):
        with Observed(self, crashes=True) as app:
            url = app.url
            os.kill(app.pid, signal.SIGKILL)
            app.wait_for_nth_log("listening", 2)
            self.assertEqual((app.url, app.get_diagnostics("/history").json["pid"]), (url, app.pid))


class Metrics(unittest.TestCase):
    def test_requests_are_counted_by_pattern_over_all_loops(self):
        with Observed(self, {"server.loops": 2}) as app:
            for number in range(6):
                app.get(f"/items/{number}")
                app.get(f"/unknown-{number}")
            app.get("/fail/x?password=")
            app.get("/sleep?ms=30")
            for series, value in {
                'requests_total{route="GET /items/{id}",status="2xx"}': 6,
                'requests_total{route="(no route)",status="4xx"}': 6,
                'requests_total{route="GET /fail/{name}",status="5xx"}': 1,
                'request_errors_total{route="GET /fail/{name}",cause="OW_FAILED"}': 1,
                'request_duration_seconds_bucket{route="GET /sleep",le="+Inf"}': 1,
                'request_duration_seconds_bucket{route="GET /sleep",le="0.025"}': 0,
            }.items():
                app.await_metric(f"outwait_{series}", value)
            self.assertNotRegex(app.get_diagnostics("/metrics").text, "unknown-|/items/[0-9]")

    def test_no_series_appears_twice(self):
        with Observed(self) as app:
            series = [line.rsplit(" ", 1)[0]
                      for line in app.get_diagnostics("/metrics").text.splitlines()
                      if line[0] != "#"]
            self.assertCountEqual(series, set(series))

    def test_a_rejection_is_counted(self):
        with Observed(self) as app:
            app.begin_request("/sleep", "Content-Length: 999999999")
            app.begin_request("/sleep", "not a header")
            for route in ["GET /sleep", "(no route)"]:
                app.await_metric(f'outwait_requests_total{{route="{route}",status="4xx"}}', 1)
            app.await_metric('outwait_requests_in_flight{loop="0"}', 0)

    def test_a_stream_is_timed_to_its_head(self):
        with Observed(self, {"log.access": "on", "diagnostics.slow_ms": 200}) as app:
            app.get("/stream?ms=200")
            app.await_metric('outwait_request_duration_seconds_count{route="GET /stream"}', 1)
            head = app.get_metrics()['outwait_request_duration_seconds_sum{route="GET /stream"}']
            self.assertEqual(len(app.get_diagnostics("/recent").json["slow"]), head >= 0.2)
            whole = app.wait_for_log("request")["duration_us"] / 1e6
            self.assertLess(head, whole - 0.19)

    def test_a_stream_that_fails_is_an_error_and_one_that_is_abandoned_is_not(self):
        with Observed(self) as app:
            series = 'outwait_requests_total{route="GET /stream",status="%s"}'
            with app.begin_request("/stream?ms=600000") as client:
                client.recv(1)
            app.await_metric(series % "2xx", 1)
            app.begin_request("/stream?fail")
            app.await_metric(series % "5xx", 1)
            app.await_metric(
                'outwait_request_errors_total{route="GET /stream",cause="OW_BAD_REPLY"}', 1)

    def test_spans_that_are_dropped_are_counted(self):
        with closing(Collector()) as collector:
            collector.script[PATH] = build_response(b"", "400 Bad")
            with Observed(self, {"trace.url": collector.url(), "trace.batch_ms": 1,
                                 "server.loops": 2}) as app:
                for _ in range(3):
                    app.get("/sleep")
                app.await_metric("outwait_spans_dropped_total", 3)

    def test_a_client_that_disconnects_is_not_an_error(self):
        with Observed(self) as app:
            client = app.begin_request("/tree/a")
            app.stock.wait_for_request("/hang?key=upstream-secret")
            app.await_metric('outwait_requests_in_flight{loop="0"}', 1)
            client.close()
            series = 'outwait_requests_total{route="GET /tree/{name}",status="%s"}'
            app.await_metric(series % "abandoned", 1)
            app.await_metric(series % "5xx", 0)
            app.await_metric('outwait_requests_in_flight{loop="0"}', 0)

    def test_the_pool_shows_its_threads_and_queue(self):
        with Observed(self, {"pool.threads": 2}) as app:
            for _ in range(5):
                app.begin_request("/hold/pool")
            for name, value in {"limit": 2, "threads": 2, "busy": 2, "waiting": 3}.items():
                app.await_metric(f'outwait_pool_{name}{{pool="blocking"}}', value)

    def test_an_upstream_shows_its_limit_and_queue(self):
        with Observed(self, {"upstream.stock.limit": 2}) as app:
            for _ in range(3):
                app.get("/job")
            for name, value in {"limit": 2, "in_flight": 2, "waiting": 1, "calls_total": 3,
                                "breakers_open": 0}.items():
                app.await_metric(f'outwait_upstream_{name}{{upstream="stock"}}', value)
            app.process.send_signal(signal.SIGINT)  # with the stop that follows, ends the jobs
            app.wait_for_log("stopping")

    def test_shed_requests_are_counted_and_have_access_lines(self):
        with Observed(self, {"server.max_memory": "1M", "log.access": "on"}) as app:
            for _ in range(500):
                app.begin_request("/sleep?ms=600000")

            def get_rejection_counts():
                metrics = app.get_metrics()
                return (metrics['outwait_requests_total{route="GET /sleep",status="5xx"}'],
                        metrics['outwait_requests_shed_total{reason="memory"}'])
            wait_until(lambda: 0 < (both := get_rejection_counts())[0] == both[1], "requests shed")
            line = app.wait_for_log("request")
            self.assertEqual((line["path"], line["status"]), ("/sleep", 503))

    def test_they_can_be_read_while_every_loop_is_busy(self):
        with Observed(self, {"server.loops": 2, "diagnostics.slow_ms": 1}) as app:
            paths = ["/items/1", "/fail/x?password=", "/sleep?ms=2", "/hold/pool"] * 100
            app.release()
            with ThreadPoolExecutor(6) as threads:
                work = [threads.submit(app.get, path) for path in paths]

                def read_all():
                    app.process.send_signal(signal.SIGUSR1)
                    self.assertEqual([app.get_diagnostics(path).status for path in PAGES],
                                     [200] * len(PAGES))
                    return all(each.done() for each in work)
                wait_until(read_all, "the load to end")
            wait_until(lambda: len(paths) == sum(
                value for name, value in app.get_metrics().items() if "requests_total" in name),
                       "every request to be counted")
