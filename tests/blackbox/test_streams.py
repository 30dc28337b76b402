"""Streamed responses and bodies, events and topics, as curl and raw sockets see them."""
import http.client
import signal
from concurrent.futures import ThreadPoolExecutor

from raw_http import RawConnection, build_request, read_memory_bytes
from streams import JOINED, MB, StreamTest


class Responses(StreamTest):
    def test_each_chunk_arrives_immediately_with_gzip_too(self):
        self.start()
        for options, coding in ([], b""), (["--http1.0"], b""), (["--compressed"], b"gzip"):
            curl = self.start_curl("/parts", "-w", "%header{content-encoding}", *options)
            self.assert_reads(curl.stdout, b"first")
            self.app.get("/gate")
            self.assertEqual((curl.stdout.read(), curl.wait()), (b"second" + coding, 0))

    def test_gzip_does_not_buffer_events(self):
        self.start()
        curl = self.start_curl("/parts?events", "--compressed")
        self.assert_reads(curl.stdout, b"data: first\n\n")
        self.app.get("/gate")
        self.assertEqual((curl.stdout.read(), curl.wait()), (b"data: second\n\n", 0))

    def test_a_failure_midway_never_looks_complete(self):
        self.start()
        partial, reset = 18, 56
        for options, code in ([], partial), (["--compressed"], partial), (["--http1.0"], reset):
            curl = self.start_curl("/parts?fail", *options)
            self.assert_reads(curl.stdout, b"first")
            self.app.get("/gate")
            self.assertEqual(curl.wait(), code)

    def test_a_long_response_takes_little_memory(self):
        self.start()
        before = read_memory_bytes(self.app, "VmHWM")
        curl = self.start_curl("/zeros?kb=100000", "-o", "/dev/null", "-w", "%{size_download}")
        self.assertEqual(curl.stdout.read(), b"102400000")
        self.assert_peak_within(before, 2 * MB)

    def test_a_stalled_reader_costs_little_and_is_dropped(self):
        self.start({"server.write_timeout_ms": 300})
        before = read_memory_bytes(self.app, "VmHWM")
        response = self.open_stream("/zeros?kb=1000000")
        self.app.wait_for_log("writing stopped")
        self.assertRaises(ConnectionResetError, response.read)
        self.assert_peak_within(before, 2 * MB)

    def test_writes_that_time_out_do_not_accumulate(self):
        self.start()
        before = read_memory_bytes(self.app, "VmHWM")
        with RawConnection(self.app, build_request("GET /frames")):
            self.app.wait_for_log("gave up")
        self.assert_peak_within(before, 4 * MB)

    def test_stopping_aborts_event_streams_and_lets_a_download_finish(self):
        self.start()
        events, download = self.open_stream("/topics/a"), self.open_stream("/zeros?kb=30000")
        self.assert_reads(events, JOINED)
        self.app.process.send_signal(signal.SIGTERM)
        self.assertRaises(http.client.IncompleteRead, events.read)
        self.assertEqual(len(download.read()), 30000 * 1024)
        self.assertEqual(self.app.wait(), 0)


class Bodies(StreamTest):
    def test_the_client_is_paused_until_the_action_reads(self):
        self.start()
        before = read_memory_bytes(self.app, "VmHWM")
        with RawConnection(self.app) as conn:
            conn.send(build_request("POST /count?after=0", f"Content-Length: {50 * MB}"))
            with conn.send_in_background(bytes(50 * MB)):
                self.app.get("/gate")
            self.assertEqual(conn.read().body, b"%d" % (50 * MB))
            self.assertEqual(conn.send_request(build_request("POST /count", body=b"abc")).body,
                             b"3")
        self.assert_peak_within(before, 2 * MB)

    def test_a_body_and_its_response_flow_together(self):
        self.start()
        with self.app.connect() as sock:
            sock.sendall(build_request("POST /echo", "Transfer-Encoding: chunked"))
            with http.client.HTTPResponse(sock) as response:
                response.begin()
                for word in b"one", b"two":
                    sock.sendall(b"3\r\n%s\r\n" % word)
                    self.assert_reads(response, word)
                sock.sendall(b"0\r\n\r\n")
                self.assertEqual(response.read(), b"")

    def test_a_body_that_is_truncated_malformed_or_slow_is_rejected(self):
        self.start({"server.read_timeout_ms": 500})
        start = build_request("POST /count", "Transfer-Encoding: chunked") + b"1\r\na\r\n"
        with (RawConnection(self.app, start) as cut,
              RawConnection(self.app, start + b"x\r\n") as malformed,
              RawConnection(self.app, start) as slow):
            cut.half_close()
            self.assertEqual([each.read().status for each in (cut, malformed, slow)],
                             [400, 400, 408])


class Topics(StreamTest):
    def subscribe(self, topic):
        response = self.open_stream(f"/topics/{topic}")
        self.assert_reads(response, JOINED)
        return response

    def test_subscribers_on_every_loop_get_one_order(self):
        self.start({"server.loops": 4})
        responses = [self.subscribe("a") for _ in range(8)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda text: self.publish("a", text, "n=500"), "wxyz"))
        seen = {response.read(2000 * len("data: w\n\n")) for response in responses}
        self.assertEqual([[each.count(letter) for letter in b"wxyz"] for each in seen], [[500] * 4])

    def test_a_stalled_subscriber_is_dropped_and_delays_no_other_client(self):
        self.start({"server.loops": 2})
        stalled, active = [self.subscribe("a") for _ in range(2)], self.subscribe("a")
        before, text = read_memory_bytes(self.app, "VmHWM"), b"x" * 10000
        for _ in range(40):
            self.publish("a", text, "n=100")
            self.assert_reads(active, b"data: %s\n\n" % text * 100)
        self.assert_peak_within(before, 12 * MB)
        for response in stalled:
            self.assertRaises(http.client.IncompleteRead, response.read)
