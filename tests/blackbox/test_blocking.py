"""Blocking actions and pool jobs: the queue, its 503, deadlines, and the request on the pool."""
import select
import time
import unittest

from harness import TIMEOUT_SECONDS, App
from lifecycle import GatedApp
from raw_http import RawConnection, build_request


class PoolTest(unittest.TestCase):
    def setUp(self):
        self.app = GatedApp(self, {"pool.threads": 1, "pool.queue": 1}, "tests/blocking")

    def tearDown(self):
        self.app.stop()

    def enqueue_request(self, line):
        """Returns a connection whose request is in the queue."""
        conn = self.app.open_connection(build_request(line))
        self.app.wait_for_log("arrived", "queued")
        return conn

    def assert_response(self, conn, status, body=None):
        response = conn.read()
        self.assertEqual((response.status, body and response.body), (status, body))
        conn.close()

    def assert_nothing_ran(self, busy):
        self.app.open_gate("busy")
        self.assert_response(busy, 200)
        self.assertEqual(self.app.get("/count").text, "1")


class Queue(PoolTest):
    def test_a_new_request_to_a_full_queue_gets_503_and_the_others_are_served(self):
        busy, queued = self.app.suspend_request("GET", "busy"), self.enqueue_request(
            "GET /count?tag=queued")
        refused = self.app.get("/count")
        self.assertEqual((refused.status, refused.headers["Retry-After"]), (503, "1"))
        self.app.open_gate("busy")
        self.assert_response(busy, 200, b"passed")
        self.assert_response(queued, 200, b"1")

    def test_time_in_the_queue_counts_and_an_expired_request_never_runs(self):
        busy = self.app.suspend_request("GET", "busy")
        self.assertEqual(self.app.get("/count?timeout_ms=30").status, 504)
        self.assert_nothing_ran(busy)

    def test_a_queued_read_whose_client_disconnected_never_runs(self):
        busy = self.app.suspend_request("GET", "busy")
        self.enqueue_request("GET /count?tag=queued").close()
        self.app.wait_for_log("released", "queued")
        self.assert_nothing_ran(busy)

    def test_a_queued_write_whose_client_disconnected_never_runs(self):
        busy = self.app.suspend_request("GET", "busy")
        self.enqueue_request("POST /count?tag=queued").close()
        self.app.wait_for_log("released", "queued")
        self.assert_nothing_ran(busy)

    def test_a_full_pool_does_not_starve_files(self):
        busy, queued = self.app.suspend_request("GET", "busy"), self.enqueue_request(
            "GET /count?tag=queued")
        (self.app.gates / "note.txt").write_text("still served")
        self.assertEqual(self.app.get("/file/note.txt").text, "still served")
        self.app.open_gate("busy")
        self.assert_response(busy, 200)
        self.assert_response(queued, 200)


class Deadlines(PoolTest):
    def disconnect_while_running(self, method):
        self.app.suspend_request(method, "busy").reset()
        self.app.get("/file/none")  # the loop has now seen the reset
        self.app.open_gate("busy")
        return self.app.await_outcome("busy")

    def test_a_running_read_is_notified_that_its_client_disconnected(self):
        self.assertEqual(self.disconnect_while_running("GET"), "OW_CANCELLED")

    def test_a_running_write_is_not(self):
        self.assertEqual(self.disconnect_while_running("POST"), "OW_OK")

    def test_the_504_comes_immediately_and_the_action_keeps_the_requests_memory(self):
        response = self.app.request("POST", "/gate/slow?inner_ms=20&tag=slow", b"the body")
        self.assertEqual(response.status, 504)
        self.app.wait_for_log("waiting", "slow")
        self.assertNotIn("released", [line["message"] for line in self.app.logs])
        self.app.open_gate("slow")
        ended = self.app.wait_for_log("ended")
        self.assertEqual((ended["status"], ended["body"]), ("OW_TIMEOUT", "the body"))
        self.app.wait_for_log("released", "slow")

    def test_a_timeout_of_zero_set_inside_expires_immediately(self):
        self.assertEqual(self.app.get("/count?inner_ms=0").status, 504)

    def test_the_action_can_remove_its_deadline(self):
        conn = self.app.open_connection(build_request("GET /gate/slow?timeout_ms=1500&inner_ms=-1"))
        self.app.wait_for_log("waiting", "slow")
        time.sleep(1.6)
        self.app.open_gate("slow")
        self.assert_response(conn, 200, b"endless")

    def test_a_job_follows_a_deadline_that_moves_after_it_was_started(self):
        conn = self.app.open_connection(build_request("GET /job/lift"))
        self.app.wait_for_log("lifted")
        self.app.open_gate("job")
        self.assert_response(conn, 204)


class RequestOnThePool(PoolTest):
    READ = {"name": "a b", "n": 3, "cookie": "d", "body": {"k": [1]}}

    def post(self, path, body=b'{"k": [1]}'):
        return self.app.request("POST", path, body, {"Cookie": "c=d"})

    def test_an_action_reads_and_responds_as_on_the_loop_between_its_filters_hooks(self):
        response = self.post("/full/a%20b?n=3")
        self.assertEqual((response.status, response.json), (201, self.READ))
        self.assertEqual([response.headers[name] for name in ("X-Before", "X-User", "X-After")],
                         ["filter", "ada", "from the pool"])

    def test_bad_input_read_in_an_action_is_a_400_that_reports_the_reason(self):
        for response, reason in [(self.post("/full/a?n=10"), "n must be a whole number"),
                                 (self.post("/full/a", b"{"), "the body is not JSON")]:
            self.assertEqual(response.status, 400)
            self.assertIn(reason, response.text)

    def test_a_rejection_keeps_its_status_message_and_headers(self):
        response = self.app.get("/reject")
        self.assertEqual((response.status, response.headers["X-Why"]), (410, "sold"))
        self.assertIn("item 7 is gone", response.text)

    def test_a_failure_drops_the_response_and_logs_its_detail(self):
        response = self.app.get("/fail")
        self.assertEqual(response.status, 500)
        self.assertNotRegex(response.text, "half|disk")
        self.app.wait_for_log("request failed", "the disk is full")

    def test_waiting_is_a_named_error(self):
        self.assertEqual(self.app.get("/await").status, 500)
        self.app.wait_for_log("misuse", "a thread pool job cannot await")

    def test_an_action_sends_small_and_large_files(self):
        for size in (10, 3_000_000):
            (self.app.gates / "file").write_bytes(b"x" * size)
            self.assertEqual(self.app.get("/blocking-file/file").body, b"x" * size)

    def test_a_job_reads_the_request(self):
        self.assertEqual(self.post("/job/read/a%20b?n=3").json, self.READ)
        self.assertEqual(self.post("/job/read/a?n=10").status, 400)

    def test_a_job_cannot_respond(self):
        self.assertEqual(self.app.get("/job/answer").status, 500)
        self.app.wait_for_log("misuse", "outside its event loop thread")


class Probe(unittest.TestCase):
    def test_a_request_past_the_threads_waits_for_one(self):
        with App("probe", env={"POOL_THREADS": 2}) as app:
            start = time.monotonic()
            for conn in [RawConnection(app, build_request("GET /block?ms=100")) for _ in range(3)]:
                with conn:
                    self.assertEqual(conn.read().body, b"done")
            self.assertGreaterEqual(time.monotonic() - start, 0.2)

    def test_with_no_queue_it_is_rejected_while_the_loop_goes_on(self):
        app = App("probe", env={"POOL_THREADS": 1, "POOL_QUEUE": 0})
        self.addCleanup(app.kill)
        line = build_request("GET /block?ms=60000")
        with RawConnection(app, line) as one, RawConnection(app, line) as other:
            readable = select.select([one.socket, other.socket], [], [], TIMEOUT_SECONDS)[0]
            response = (one if one.socket in readable else other).read()
            self.assertEqual((response.status, response.headers["retry-after"]), (503, "1"))
            self.assertEqual(app.get("/plaintext").status, 200)
