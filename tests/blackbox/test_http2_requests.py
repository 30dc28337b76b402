"""A request over HTTP/2 is served as it is over HTTP/1."""
import json

from files import LARGE, SMALL, FilesTest
from frames import (CANCEL, INTERNAL_ERROR, NO_ERROR, REFUSED_STREAM, RESET, Http2Test, Session,
                    encode_frame, encode_header_block, encode_headers, encode_uint32)
from harness import wait_until
from lifecycle import GatedApp
from raw_http import build_request
from uploads import MB, TYPE, UploadTest, describe_file, encode_single_file, make_random_bytes


class Requests(Http2Test):
    def test_a_body_is_echoed_with_or_without_a_length(self):
        session = self.open_session()
        for size in 1, 3 * MB:
            for length in [], [f"content-length: {size}"]:
                body = make_random_bytes(size)
                self.assertTrue(session.send_request("POST /", *length, body=body).body == body)

    def test_head_has_the_length_and_no_body(self):
        response = self.open_session().send_request("HEAD /plaintext")
        self.assert_response(response, 200, b"")
        self.assertEqual(response.headers["content-length"], "13")
        self.assertIn("date", response.headers)

    def test_cookies_in_several_fields_are_all_seen(self):
        response = self.open_session().send_request("GET /inspect", "cookie: a=1", "x: y",
                                                    "cookie: b=2; c=3")
        self.assertEqual(json.loads(response.body)["cookies"], [["a", "1"], ["b", "2"], ["c", "3"]])

    def test_a_slow_request_blocks_no_other(self):
        session = self.open_session()
        slow = session.start("GET /wait?ms=40000")
        self.assert_serves(session)
        self.assertIsNone(session.streams[slow].status)

    def test_a_deadline_gives_504(self):
        self.assertEqual(
            self.open_session().send_request("GET /wait?ms=40000&timeout_ms=10").status, 504)

    def test_a_body_gets_100_continue_and_trailers_end_it(self):
        session = self.open_session()
        stream = session.start("POST /", "expect: 100-continue", end=False)
        session.read_until(lambda: session.streams[stream].status == 100)
        session.write(stream, b"body", end=False)
        session.send(encode_headers(stream, encode_header_block([("x", "y")])))
        self.assert_response(session.await_response(stream), 200, b"body")

    def test_an_unread_body_is_stopped_after_the_response(self):
        session = self.open_session()
        response = session.await_response(session.start("POST /absent", end=False))
        session.read_until(lambda: response.reset is not None)
        self.assertEqual((response.status, response.ended, response.reset), (404, True, NO_ERROR))

    def test_the_preface_counts_only_at_the_start(self):
        conn = self.connect()
        conn.send_request(build_request("GET /plaintext"))
        conn.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.assert_last_response(conn, 505)

    def test_a_reset_cancels_its_own_request_alone_and_no_write(self):
        with GatedApp(self) as app, Session(app) as session:
            write, failing, kept = map(session.start, ["POST /gate/write", "GET /gate/doomed",
                                                       "GET /gate/kept"])
            app.wait_for_nth_log("waiting", 1 + 3)  # the daemon job waits too
            session.send(encode_frame(RESET, write, encode_uint32(CANCEL)),
                         encode_frame(RESET, failing, encode_uint32(CANCEL)))
            self.assertEqual(app.await_outcome("doomed"), "OW_CANCELLED")
            app.open_gate("write")
            app.open_gate("kept")
            self.assertEqual(app.await_outcome("write"), "OW_OK")
            self.assert_response(session.await_response(kept), 200, b"passed")

    def test_disconnecting_cancels_every_request(self):
        with GatedApp(self) as app:
            with Session(app) as session:
                session.start("GET /gate/one")
                session.start("GET /gate/two")
                app.wait_for_log("waiting", "one")
                app.wait_for_log("waiting", "two")
            self.assertEqual([app.await_outcome("one"), app.await_outcome("two")],
                             ["OW_CANCELLED"] * 2)

    def test_writes_that_were_reset_still_count_against_a_limit(self):
        with GatedApp(self, {"server.max_streams": 2}) as app, Session(app) as session:
            for number in range(1, 5):
                stream = session.start("POST /gate/write")
                app.wait_for_nth_log("waiting", 1 + number)
                session.send(encode_frame(RESET, stream, encode_uint32(CANCEL)))
            self.assertEqual(session.send_request("POST /gate/write").reset, REFUSED_STREAM)
            app.open_gate("write")

    def test_background_jobs_do_not_count_against_that_limit(self):
        with GatedApp(self) as app, Session(app) as session:
            statuses = [session.send_request("POST /job/receipt").status for _ in range(600)]
            self.assertEqual(statuses, [202] * 600)
            app.open_gate("receipt")


class Site(Http2Test):
    program = "tests/site"
    settings = {"server.max_head": "128K"}

    def test_response_headers_that_do_not_fit_lose_their_stream_alone(self):
        session = self.open_session()
        self.assertEqual(session.send_request(f"GET /header?name=x&value={'v' * 65500}").reset,
                         INTERNAL_ERROR)
        self.assertEqual(session.send_request("GET /items/new").status, 200)

    def test_authority_is_the_host(self):
        self.assertEqual(json.loads(self.open_session().send_request("GET /lookup").body)["host"],
                         "test")

    def test_a_response_header_is_put_in_lower_case(self):
        self.assertEqual(
            self.open_session().send_request("GET /header?name=X-A&value=b").headers["x-a"], "b")

    def test_a_body_over_the_limit_gets_413(self):
        session = self.open_session()
        for length in [], ["content-length: 11"]:
            self.assertEqual(session.send_request("POST /small", *length, body=bytes(11)).status,
                             413)
        self.assert_response(session.send_request("POST /small", body=bytes(10)), 200, b"10")


class Proxies(Http2Test):
    program = "tests/secure"
    settings = {"server.trusted_proxies": "127.0.0.1"}

    def test_forwarded_headers_count_for_their_own_stream(self):
        session = self.open_session()
        for headers, secure in (["x-forwarded-proto: https"], True), ([], False):
            self.assertEqual(json.loads(session.send_request("GET /who", *headers).body)["secure"],
                             secure)


class Files(FilesTest, Http2Test):
    def test_files_are_sent_completely_in_part_or_not_at_all(self):
        session = self.open_session()
        for path, content in ("/small.txt", SMALL), ("/large.bin", LARGE):
            whole = session.send_request(f"GET {path}")
            self.assertTrue(whole.body == content)
            self.assert_response(session.send_request(f"GET {path}", "range: bytes=3-"), 206,
                                 content[3:])
            self.assert_response(session.send_request(f"HEAD {path}"), 200, b"")
            self.assert_response(
                session.send_request(f"GET {path}", f"if-none-match: {whole.headers['etag']}"), 304,
                b"")


class Uploads(UploadTest, Http2Test):
    def test_each_kind_of_action_gets_its_file(self):
        session, content = self.open_session(), make_random_bytes(3 * MB)
        for kind in "straight", "blocking", "pair":
            response = session.send_request(f"POST /{kind}/list", f"content-type: {TYPE}",
                                            body=encode_single_file(content))
            self.assertEqual(json.loads(response.body), [describe_file(content)])

    def test_an_upload_that_waits_for_the_disk_blocks_no_other_stream(self):
        session, content = self.open_session(), make_random_bytes(5 * MB)
        rest = memoryview(encode_single_file(content))
        session.send_request("POST /disk/stalled")
        stream = session.start("POST /straight/list", f"content-type: {TYPE}", end=False)
        while (capacity := session.get_send_window(stream)) or session.send_request(
                "GET /writers").body == b"0":
            session.write(stream, rest[:capacity], end=False)
            rest = rest[capacity:]
            session.sync()
            self.assertTrue(rest, "the whole body was taken")
        session.send_request("POST /disk/working")
        session.write(stream, rest)
        self.assertEqual(json.loads(session.await_response(stream).body), [describe_file(content)])

    def test_a_reset_upload_releases_its_file(self):
        session = self.open_session()
        stream = session.start("POST /straight/list", f"content-type: {TYPE}", end=False)
        session.write(stream, encode_single_file(make_random_bytes(3 * MB))[:-100], end=False)
        wait_until(self.count_spool_files, "a temporary file")
        session.send(encode_frame(RESET, stream, encode_uint32(CANCEL)))
        self.await_release()
