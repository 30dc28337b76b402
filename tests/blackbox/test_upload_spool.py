"""Large uploads with client disconnects, disk failures and size limits."""
import json
import resource
import signal

from harness import wait_until
from raw_http import RawConnection, encode_chunks, read_memory_bytes
from uploads import (END, MB, UploadTest, build_upload, describe_file, encode_part,
                     encode_single_file, make_random_bytes)

CONTENT = make_random_bytes(3 * MB)
BODY = encode_single_file(CONTENT)
REQUEST = build_upload("/straight/list", BODY)


class Spool(UploadTest):
    settings = {"upload.max_body": "40M", "server.max_body": "2M"}

    def set_disk(self, state, app=None):
        (app or self.app).request("POST", f"/disk/{state}")

    def await_stalled_writer(self, app=None):
        wait_until(lambda: (app or self.app).get("/writers").json, "a write to stall")

    def begin_upload(self, app=None):
        """Sends all of an upload but its end."""
        conn = RawConnection(app or self.app, REQUEST[:-100])
        self.addCleanup(conn.close)
        wait_until(lambda: self.count_spool_files(app), "a temporary file")
        return conn

    def assert_works(self, app=None):
        self.assertEqual(self.post("/straight/list", BODY, app).json, [describe_file(CONTENT)])

    def tearDown(self):
        self.set_disk("working")
        super().tearDown()

    def test_a_client_that_disconnects_leaves_nothing(self):
        for leave in RawConnection.close, RawConnection.reset:
            leave(self.begin_upload())
            self.await_release()

    def test_a_client_may_disconnect_during_a_write(self):
        self.set_disk("stalled")
        conn = self.connect(REQUEST[:300_000])
        self.await_stalled_writer()
        conn.half_close()
        self.assert_last_response(conn, 400)

    def test_many_files_share_one_descriptor(self):
        conn = self.connect(build_upload("/straight/list", encode_part("f", make_random_bytes(4000),
                                                                       "f") * 500 + END)[:-1])
        self.assertEqual(wait_until(self.count_spool_files, "a temporary file"), 1)
        self.assertEqual(len(json.loads(conn.send_request(b"\n").body)), 500)

    def test_only_a_stalled_client_gets_an_error_for_a_stall(self):
        content = make_random_bytes(32 * MB)
        with self.start({"server.read_timeout_ms": 1000}) as app, RawConnection(app) as held:
            self.set_disk("stalled", app)
            with held.send_in_background(build_upload("/straight/list",
                                                      encode_single_file(content))):
                self.await_stalled_writer(app)
                with RawConnection(
                        app, REQUEST[:1000]) as stalled:  # its timeout shows that time has passed
                    self.assert_last_response(stalled, 408)
                self.set_disk("working", app)
            self.assertEqual(json.loads(held.read().body), [describe_file(content)])

    def test_a_stalled_disk_pauses_the_client_until_the_deadline(self):
        request = build_upload("/brief/list", encode_single_file(make_random_bytes(32 * MB)))
        with self.start() as app:
            self.set_disk("stalled", app)
            before = read_memory_bytes(app, "VmHWM")
            with RawConnection(app, request) as conn:
                self.assert_last_response(conn, 504)
            self.assertLess(read_memory_bytes(app, "VmHWM") - before, 16 * MB)
            self.set_disk("working", app)

    def test_a_full_disk_fails_that_upload_alone(self):
        self.set_disk("full")
        self.assert_last_response(self.connect(REQUEST), 507)
        self.app.wait_for_log("cannot spool an upload", "No space")
        self.set_disk("working")
        self.assert_works()

    def test_a_limit_on_file_size_does_not_end_the_process(self):
        with self.start() as app:
            resource.prlimit(app.pid, resource.RLIMIT_FSIZE, (MB, MB))
            self.assertEqual(self.post("/straight/list", BODY, app).status, 507)

    def test_a_missing_directory_is_named_in_the_log(self):
        with self.start({"upload.folder": self.root / "absent"}) as app:
            self.assertEqual(self.post("/straight/list", BODY, app).status, 500)
            app.wait_for_log("cannot spool an upload", "absent")

    def test_stopping_lets_an_upload_finish(self):
        app = self.start()
        self.addCleanup(app.kill)
        conn = self.begin_upload(app)
        app.process.send_signal(signal.SIGTERM)
        self.assertEqual(json.loads(conn.send_request(REQUEST[-100:]).body),
                         [describe_file(CONTENT)])
        conn.close()
        self.assertEqual(app.wait(), 0)

    def test_stopping_aborts_an_upload_that_does_not_finish(self):
        app = self.start({"server.shutdown_ms": 50})
        self.addCleanup(app.kill)
        self.begin_upload(app)
        app.process.send_signal(signal.SIGTERM)
        self.assertGreaterEqual(app.wait(), 0)
        self.assertEqual(app.stray_output, [])

    def test_a_body_over_the_limit_is_rejected_before_it_is_sent(self):
        for path, size in ("/straight/list", 41 * MB), ("/small/list", 1001):
            self.assert_last_response(self.connect(
                build_upload(path, b"", f"Content-Length: {size}", "Expect: 100-continue")), 413)

    def test_a_chunked_body_is_rejected_at_the_limit(self):
        for path, size in ("/straight/list", 41 * MB), ("/small/list", 1001):
            self.assert_last_response(
                self.connect(build_upload(path, b"", "Transfer-Encoding: chunked") +
                             encode_chunks(encode_single_file(bytes(size)))), 413)

    def test_all_uploads_together_have_a_limit(self):
        def announce_size(size):
            with RawConnection(app, build_upload("/straight/list", b"", f"Content-Length: {size}",
                                                 "Expect: 100-continue")) as conn:
                return conn.read().status

        with self.start({"upload.max_spooled": "4M"}) as app:
            self.assertEqual(announce_size(4 * MB + 1), 413)
            first = self.begin_upload(app)
            wait_until(lambda: announce_size(4 * MB - 5 * MB // 2) == 503, "the room to be taken")
            with RawConnection(app,
                               build_upload("/straight/list", b"", "Transfer-Encoding: chunked") +
                               encode_chunks(BODY)) as unannounced:
                self.assert_last_response(unannounced, 503)
            self.assertEqual(self.post("/straight/list", encode_single_file(b"small"), app).status,
                             200)
            first.close()
            wait_until(lambda: announce_size(4 * MB) == 100, "all the room to be given back")
            self.assert_works(app)

    def test_text_is_limited_as_a_body_in_memory_is(self):
        response = self.post("/straight/list", encode_part("a", bytes(MB)) * 3 + END)
        self.assertEqual(response.status, 413)
        self.assertIn("text", response.text)
