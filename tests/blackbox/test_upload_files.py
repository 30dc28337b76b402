"""Reading and saving uploads, from memory and from disk, in each kind of action."""
import itertools
import json
import zlib

from raw_http import SANITIZED, RawConnection, encode_chunks, read_memory_bytes
from uploads import (END, MB, UploadTest, build_upload, describe_file, encode_part,
                     encode_part_head, encode_single_file, make_random_bytes)

CASES = list(itertools.product(["straight", "pair", "blocking"], [0, 1000, 2 * MB]))


class Files(UploadTest):
    def save(self, name, content=b"new", kind="straight"):
        return self.post(f"/{kind}/save",
                         encode_part("name", name.encode()) + encode_single_file(content)).status

    def test_files_are_listed_in_order_and_read(self):
        for kind, size in CASES:
            with self.subTest(kind=kind, size=size):
                content = make_random_bytes(size)
                body = encode_part("a", b"first", "../x") + encode_part(
                    "none", b"", "") + encode_single_file(content)
                self.assertEqual(self.post(f"/{kind}/list", body).json,
                                 [describe_file(b"first", "a", "x"), describe_file(content)])
                self.assertTrue(self.post(f"/{kind}/content", body).body == content)

    def test_a_file_is_saved_and_never_overwritten(self):
        for kind, size in CASES:
            with self.subTest(kind=kind, size=size):
                name = f"é {kind} {size}"
                self.assertEqual(self.save(name, make_random_bytes(size), kind), 204)
                self.assertEqual(self.save(name, kind=kind), 409)
                self.assertTrue((self.saved / name).read_bytes() == make_random_bytes(size))

    def test_saving_stays_in_the_directory(self):
        outside = self.root / "outside"
        for name in "", ".", "..", "../outside", str(outside), "a\\b", ".hidden", "a\n", "n" * 256:
            self.assertEqual(self.save(name), 400, name)
        (self.saved / "link").symlink_to(outside)
        self.assertEqual(self.save("link"), 409)
        self.assertFalse(outside.exists())

    def test_a_save_that_fails_leaves_nothing(self):
        self.app.request("POST", "/disk/full")
        self.addCleanup(self.app.request, "POST", "/disk/working")
        self.assertEqual(self.save("unfinished"), 500)
        self.assertFalse((self.saved / "unfinished").exists())

    def test_a_missing_file_is_the_clients_error(self):
        for description in "content", "save":
            self.assertEqual(self.post(f"/straight/{description}",
                                       encode_part("name", b"x") + END).status, 400)

    def test_ow_body_gives_a_small_body_and_names_its_rejection_of_a_large_one(self):
        self.assertEqual(self.post("/straight/body", encode_single_file(b"x")).body,
                         encode_single_file(b"x"))
        self.assertEqual(self.post("/straight/body",
                                   encode_single_file(make_random_bytes(2 * MB))).status, 500)
        self.app.wait_for_log("request failed", "ow_raw_body")

    def test_requests_pipelined_behind_an_upload_get_responses(self):
        content = make_random_bytes(2 * MB)
        body = encode_single_file(content)
        chunks = [body[index:index + 999] for index in range(0, len(body), 999)]
        chunked = build_upload("/straight/list", b"",
                               "Transfer-Encoding: chunked") + encode_chunks(*chunks)
        conn = self.connect((build_upload("/straight/list", body) + chunked) * 2 +
                            build_upload("/straight/list", body, "Connection: close"))
        conn.half_close()
        for _ in range(5):
            self.assertEqual(json.loads(conn.read().body), [describe_file(content)])

    def test_200_megabytes_take_little_memory(self):
        block, head, tail = make_random_bytes(MB), encode_part_head("file", "f"), b"\r\n" + END
        length = f"Content-Length: {len(head) + 200 * MB + len(tail)}"
        with self.start() as app, RawConnection(app) as conn:
            before, checksum = read_memory_bytes(app, "VmHWM"), 0
            conn.send(build_upload("/straight/list", b"", length) + head)
            for _ in range(200):
                conn.send(block)
                checksum = zlib.crc32(block, checksum)
            self.assertEqual(json.loads(conn.send_request(tail).body),
                             [f"file|f|application/octet-stream|{200 * MB}|{checksum}"])
            self.assertLess(read_memory_bytes(app, "VmHWM") - before, (64 if SANITIZED else 8) * MB)

    def test_many_large_files_take_as_little_memory_as_one(self):
        content = make_random_bytes(MB // 4)
        with self.start() as app:
            before = read_memory_bytes(app, "VmHWM")
            response = self.post("/straight/list", encode_part("file", content, "f") * 200 + END,
                                 app)
            self.assertEqual(response.json, [describe_file(content)] * 200)
            if not SANITIZED:  # a sanitizer keeps freed memory
                self.assertLess(read_memory_bytes(app, "VmHWM") - before, 16 * MB)
