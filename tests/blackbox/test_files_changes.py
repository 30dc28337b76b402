"""Files that change, and clients that stall or disconnect."""
import contextlib
import os
from pathlib import Path

from files import LARGE, SMALL, FilesTest
from harness import wait_until
from raw_http import build_request, count_descriptors

HUGE = 48 * 1024 * 1024  # more than the sockets' buffers hold


class Downloads(FilesTest):
    def begin_download(self, name):
        path = self.write_file(name, b"")
        os.truncate(path, HUGE)
        os.utime(path, (1, 1))
        conn = self.connect(build_request(f"GET /{name}"))
        conn.await_response()
        return path, conn

    def list_open_files(self, prefix=None):
        links = []
        for link in Path(f"/proc/{self.app.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(link))
        return [link for link in links if link.startswith(prefix or str(self.root))]

    def list_cached_copies(self):
        return self.list_open_files("/memfd:outwait-file")


class Changes(Downloads):
    def test_a_change_and_a_removal_show_soon(self):
        for content in (SMALL, LARGE):
            path = self.write_file("changing", content)
            for _ in range(3):
                self.assert_response(self.send_request("/changing"), 200, content)
            path.write_bytes(content[::-1])
            wait_until(lambda: self.send_request("/changing").body == content[::-1], "the change")
            path.unlink()
            wait_until(lambda: self.send_request("/changing").status == 404, "the removal")

    def test_a_version_of_the_same_size_and_date_has_another_tag(self):
        for content in (SMALL, LARGE):
            tags = set()
            for version in (content, content[::-1]):
                os.utime(self.write_file("next", version), (1, 1))
                os.rename(self.root / "next", self.root / "fixed")
                response = self.send_request("/action?name=fixed")
                self.assert_response(response, 200, version)
                tags.add(response.headers["etag"])
            self.assertEqual(len(tags), 2)

    def test_a_file_that_is_replaced_is_sent_as_it_was(self):
        path, conn = self.begin_download("replaced")
        self.write_file("other", b"new").rename(path)
        self.assertTrue(conn.read().body == bytes(HUGE))

    def test_a_file_that_shrinks_is_aborted(self):
        path, conn = self.begin_download("shrinking")
        os.truncate(path, 100)
        self.assertLess(len(conn.read_to_end()), HUGE)

    def test_a_file_that_is_overwritten_is_aborted(self):
        path, conn = self.begin_download("overwritten")
        with path.open("r+b") as file:
            file.write(b"new")
        with self.assertRaisesRegex(AssertionError, "the body ended"):
            conn.read()

    def test_pipelined_requests_stay_in_order(self):
        paths = ["/large.bin", "/small.txt", "/blocking?name=large.bin", "/large.bin"] * 10
        conn = self.connect(b"".join(build_request(f"GET {path}") for path in paths))
        for path in paths:
            self.assert_response(conn.read(), 200, LARGE if "large" in path else SMALL)

    def test_a_file_is_sent_completely_before_the_connection_closes(self):
        self.assertEqual(
            self.assert_last_response(self.connect(
                build_request("GET /large.bin", "Connection: close")), 200).body, LARGE)

    def test_no_outcome_leaves_a_file_open(self):
        for mode in ("/", "/blocking?name="):
            self.send_request(f"{mode}large.bin", method="HEAD")
            for header in ("If-None-Match: *", 'If-Match: "a"', "Range: bytes=999999-", "A: b"):
                self.send_request(f"{mode}large.bin", header)
            for _ in range(30):
                self.connect(build_request(f"GET {mode}large.bin")).reset()
        self.begin_download("abandoned")[1].reset()
        wait_until(lambda: not self.list_open_files(), "the files to close")


class Copies(Downloads):
    def test_popular_files_are_sent_from_few_copies_that_follow_changes(self):
        content, conn = LARGE * 5, self.connect()
        for index in range(200):
            self.write_file(f"many{index}", LARGE[:20000])
        path = self.write_file("popular", content)
        wait_until(lambda: self.send_request("/popular") and self.list_cached_copies(), "a copy")
        self.assert_response(self.send_request("/popular", "Range: bytes=7-"), 206, content[7:])
        stalled = self.connect(build_request("GET /popular") * 20)
        for index in sorted([*range(200)] * 3):
            self.assert_response(conn.send_request(build_request(f"GET /many{index}")), 200,
                                 LARGE[:20000])
        self.assertLess(len(self.list_cached_copies()), 160)  # 128, and any that are being closed

        self.write_file("next", content[::-1]).rename(path)
        wait_until(lambda: self.send_request("/popular").body == content[::-1], "the change")
        for _ in range(20):
            self.assertTrue(stalled.read().body in (content, content[::-1]))
        wait_until(lambda: not self.list_cached_copies(), "the copies to be closed")


class Stalls(Downloads):
    settings = {"server.write_timeout_ms": 300}

    def test_more_stalled_clients_than_threads_are_all_dropped(self):
        before = count_descriptors(self.app)
        conns = [self.begin_download(f"stalled{index}")[1] for index in range(10)]
        self.assert_response(self.send_request("/action?name=small.txt"), 200, SMALL)
        wait_until(lambda: count_descriptors(self.app) <= before, "the clients to be dropped")
        self.assertRaises(ConnectionResetError, conns[0].read_to_end)
