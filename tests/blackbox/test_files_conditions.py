"""Conditional and range requests."""
import os

from files import LARGE, SMALL, FilesTest
from raw_http import build_request

BEFORE, THEN, AFTER = (f"Sun, 06 Nov 1994 08:49:{second} GMT" for second in (36, 37, 38))


class Conditions(FilesTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        os.utime(cls.root / "small.txt", (784111777.5, 784111777.5))
        cls.tag = cls.app.get("/small.txt").headers["ETag"]

    def assert_statuses(self, *cases):
        for status, *headers in cases:
            with self.subTest(headers):
                self.assertEqual(self.send_request("/small.txt", *headers).status, status)

    def test_tags_are_compared_weakly_for_caches_and_strongly_otherwise(self):
        self.assert_statuses(
            (304, f"If-None-Match: {self.tag}"), (304, f'If-None-Match: "a", W/{self.tag}'),
            (304, "If-None-Match: *"), (304, 'If-None-Match: "a"', f"If-None-Match: {self.tag}"),
            (200, 'If-None-Match: "a,*,b"'), (200, f'If-Match: "a", {self.tag}'),
            (200, "If-Match: *"), (412, f"If-Match: W/{self.tag}"), (412, 'If-Match: "a"'))

    def test_dates_are_compared_to_the_second(self):
        self.assertEqual(self.send_request("/small.txt").headers["last-modified"], THEN)
        self.assert_statuses(
            (200, f"If-Modified-Since: {BEFORE}"), (304, f"If-Modified-Since: {THEN}"),
            (304, f"If-Modified-Since: {AFTER}"), (412, f"If-Unmodified-Since: {BEFORE}"),
            (200, f"If-Unmodified-Since: {THEN}"))

    def test_the_older_forms_of_a_date_are_read(self):
        self.assert_statuses((304, "If-Modified-Since: Sunday, 06-Nov-94 08:49:37 GMT"),
                             (200, "If-Modified-Since: Sunday, 06-Nov-94 08:49:36 GMT"),
                             (304, "If-Modified-Since: Sun Nov  6 08:49:37 1994"),
                             (200, "If-Modified-Since: Sun Nov  6 08:49:36 1994"))

    def test_a_date_that_is_not_one_is_ignored(self):
        for date in ("", "soon", AFTER[:10], AFTER + "!", f"{AFTER}, {AFTER}",
                     AFTER.replace("06", "31"), AFTER.replace("08", "24")):
            self.assert_statuses((200, f"If-Modified-Since: {date}"))

    def test_conditions_are_taken_in_order(self):
        self.assert_statuses(
            (412, f"If-None-Match: {self.tag}", 'If-Match: "a"'),
            (200, f"If-Match: {self.tag}", f"If-Unmodified-Since: {BEFORE}"),
            (200, 'If-None-Match: "a"', f"If-Modified-Since: {AFTER}"),
            (304, f"If-None-Match: {self.tag}", "Range: bytes=99-"))

    def test_a_date_is_never_in_the_future(self):
        os.utime(self.write_file("future", b""), (4e9, 4e9))
        self.assertNotIn("2096", self.send_request("/future").headers["last-modified"])

    def test_not_modified_repeats_what_a_cache_needs(self):
        headers = self.send_request("/assets/small.txt", f"If-None-Match: {self.tag}").headers
        self.assertEqual((headers["etag"], headers["cache-control"]), (self.tag, "max-age=60"))
        self.assertNotIn("content-length", headers)

    def test_ranges(self):
        for path, content in (("/small.txt", SMALL), ("/large.bin", LARGE)):
            end = len(content) - 1
            for requested, first, last in (("0-0", 0, 0), ("3-", 3, end), ("-4", end - 3, end),
                                           ("-999999", 0, end), ("2-" + "9" * 30, 2, end)):
                response = self.send_request(path, f"Range: bytes={requested}")
                self.assert_response(response, 206, content[first:last + 1])
                self.assertEqual(response.headers["content-range"],
                                 f"bytes {first}-{last}/{end + 1}")

    def test_a_range_outside_the_file_is_rejected_with_its_size(self):
        for requested in ("10-", "-0", "9" * 30 + "-"):
            response = self.send_request("/small.txt", f"Range: bytes={requested}")
            self.assertEqual((response.status, response.headers["content-range"]),
                             (416, "bytes */10"))

    def test_bad_and_several_ranges_get_the_full_file(self):
        for requested in ("bytes=5-2", "bytes=-", "bytes=", "bytes", "bytes=1", "bytes=a-b",
                          "bytes=--1", "lines=1-2", "bytes=0-1,4-5"):
            self.assert_response(self.send_request("/small.txt", f"Range: {requested}"), 200, SMALL)
        self.write_file("empty", b"")
        self.assert_response(self.send_request("/empty", "Range: bytes=-1"), 200, b"")

    def test_a_range_is_only_of_the_version_named(self):
        for status, version in ((206, self.tag), (206, THEN), (200, f"W/{self.tag}"), (200, '"a"'),
                                (200, AFTER)):
            self.assert_statuses((status, "Range: bytes=1-2", f"If-Range: {version}"))

    def test_head_has_the_length_and_no_body(self):
        conn = self.connect()
        for path, content in (("/large.bin", LARGE), ("/small.txt", SMALL)):
            response = conn.send_request(build_request(f"HEAD {path}", "Range: bytes=0-1"),
                                         bodiless=True)
            self.assertEqual((response.status, response.headers["content-length"]),
                             (200, str(len(content))))
        self.assert_response(conn.send_request(build_request("GET /small.txt")), 200, SMALL)

    def test_an_error_page_and_the_response_to_a_post_are_unconditional(self):
        headers = ("If-None-Match: *", "Range: bytes=0-1")
        self.assert_response(self.send_request("/error?name=small.txt", *headers), 404, SMALL)
        self.assert_response(self.send_request("/action?name=small.txt", *headers, method="POST"),
                             200, SMALL)
