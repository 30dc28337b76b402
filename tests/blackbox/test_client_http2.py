"""HTTP/2 to an upstream whose frames are scripted."""
import gzip
import socket
import struct

import frames
from calls import SHORT_MS, ClientTest, build_call_path, make_pattern
from frames import CANCEL, INTERNAL_ERROR, REFUSED_STREAM
from harness import wait_until
from upstream import hang
from upstream_http2 import Http2Upstream, echo_target


def run_in_sequence(*actions):
    """The last action repeats."""
    left = list(actions)
    return lambda stream: (left.pop(0) if len(left) > 1 else left[0])(stream)


def count_received_segments(sock):
    """tcpi_data_segs_in. With TCP_NODELAY each small write is one."""
    return struct.unpack_from("I", sock.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 156), 152)[0]


class Http2Test(ClientTest):
    def serve(self, settings=None, **service):
        upstream = self.close_on_cleanup(Http2Upstream())
        self.start(upstream.url(), {"server.loops": 1, **(settings or {})},
                   **{"protocol": "http2", "retries": 0, **service})
        return upstream

    def start_held_calls(self, service, count, **options):
        """Starts `count` calls that get no response, and returns them with their streams."""
        service.script["/held"] = hang
        return [(self.begin_call("/held", **options), service.wait_for_request("/held", number + 1))
                for number in range(count)]


class Messages(Http2Test):
    def test_a_request_arrives_intact(self):
        service = self.serve(authorization="Bearer x")
        self.assert_works("/a?b=c", method="POST", size=300_000,
                          headers={"Host": "a.test", "X-Mine": " one ", "Keep-Alive": "5"})
        sent, = service.requests
        self.assertTrue(sent.body == make_pattern(300_000))
        self.assertIn(int(sent.headers["outwait-timeout"]), range(1, 45_001))
        expected = {":method": "POST", ":scheme": "http", ":authority": "a.test", "x-mine": "one",
                    "authorization": "Bearer x", "content-length": "300000", "host": None,
                    "keep-alive": None}
        self.assertEqual({name: sent.headers.get(name) for name in expected}, expected)

    def test_the_calls_of_one_iteration_go_in_one_write(self):
        service = self.serve()
        self.assert_works()
        self.assert_works()  # its request follows the acknowledgment of the settings
        sock = service.requests[0].peer.sock
        before = count_received_segments(sock)
        self.assertEqual(self.app.get("/fan-out").status, 204)
        self.assertEqual(len(service.get_requests("/each")), 50)
        # A tail loss probe may repeat it.
        self.assertIn(count_received_segments(sock) - before, [1, 2])

    def test_a_response_is_decoded_and_loses_its_interim_heads_and_trailers(self):
        self.serve().script["/"] = lambda stream: stream.peer.send(
            stream.encode_headers(103, ("link", "x")) +
            stream.encode_headers(201, ("content-encoding", "gzip"), ("etag", "1")) +
            stream.encode_data(gzip.compress(b"text"), end=False) +
            frames.encode_headers(stream.id, frames.encode_header_block([("late", "x")])))
        result = self.call()
        self.assertEqual((result.code, result.headers, result.body), (201, {"etag": "1"}, b"text"))

    def test_a_response_to_head_has_no_body_whatever_its_length(self):
        self.serve(max_reply=10).script["/"] = lambda stream: stream.peer.send(
            stream.encode_headers(200, ("content-length", "99"), end=True))
        self.assert_body(self.call(method="HEAD"), b"")

    def test_an_early_response_stops_the_upload(self):
        service = self.serve()
        service.early.add("/early")
        self.assert_works("/early", method="POST", size=1_000_000)
        wait_until(lambda: service.requests[0].reset == CANCEL, "the reset")

    def test_a_bad_response_fails_its_own_call_alone(self):
        service = self.serve(max_reply=100)
        (other, held), = self.start_held_calls(service, 1)
        for status, action in [
                ("OW_REPLY_TOO_LARGE", lambda s: s.respond(bytes(101))),
                ("OW_REPLY_TOO_LARGE", lambda s: s.respond(b"", 200, *[("a", "b")] * 257)),
                ("OW_REPLY_TOO_LARGE", lambda s: s.respond(b"", 200, *[("a", "b" * 9000)] * 8)),
                ("OW_BAD_REPLY", lambda s: s.respond(b"cut", 200, ("content-length", "4"))),
                ("OW_BAD_REPLY", lambda s: s.respond(b"", 200, ("connection", "close"))),
                ("OW_BAD_REPLY", lambda s: s.peer.send(s.encode_headers(103, end=True))),
                ("OW_BAD_REPLY", lambda s: s.respond(b"", "099")),
                ("OW_BAD_REPLY", lambda s: s.peer.send(s.encode_headers("000", end=True))),
                ("OW_DISCONNECTED", lambda s: s.fail(INTERNAL_ERROR)),
                ("OW_DISCONNECTED",
                 lambda s: (s.peer.send(s.encode_headers()), s.fail(frames.NO_ERROR)))]:
            service.script["/"] = action
            self.assert_failed(self.call(), status)
        held.respond(b"fine")
        self.assert_body(other.result(), b"fine")
        self.assertEqual(len(service.peers), 1)

    def test_redirects_and_retries_work_as_on_http1(self):
        service = self.serve(retries=2, retry_ms=1)
        service.script["/"] = run_in_sequence(lambda s: s.respond(b"", 503),
                                              lambda s: s.fail(CANCEL),
                                              lambda s: s.respond(b"", 302, ("location", "/there")))
        self.assert_body(self.call(redirects=1), b"/there")

    def test_a_server_of_http1_is_named_as_such_and_sent_no_call(self):
        self.start(f"http://127.0.0.1:{self.run_program('hello', {'server.http2': 'off'}).port}",
                   protocol="http2")
        result = self.call(method="POST")
        self.assert_failed(result, "OW_CONNECT_FAILED", "starting HTTP/2 with 127.0.0.1")
        self.assertFalse(result.outcome_unknown)


class Sharing(Http2Test):
    def test_a_cancelled_call_resets_its_own_stream_alone(self):
        service = self.serve()
        (other, held), = self.start_held_calls(service, 1)
        with self.send_then_disconnect(build_call_path("/held")):
            left = service.wait_for_request("/held", 2)
        wait_until(lambda: left.reset == CANCEL, "the reset")
        left.respond(b"late")
        held.respond(b"mine")
        self.assert_body(other.result(), b"mine")
        self.assertEqual((len(service.peers), held.reset), (1, None))

    def test_another_connection_is_opened_when_the_servers_streams_run_out(self):
        service = self.serve()
        service.max_streams = 2
        calls = self.start_held_calls(service, 5)
        self.assertEqual(len(service.peers), 3)
        for call, stream in reversed(calls):
            stream.respond(b"%d" % stream.id)
            self.assert_body(call.result(), b"%d" % stream.id)

    def test_a_connection_that_allows_no_more_streams_is_not_kept(self):
        service = self.serve()
        (call, stream), = self.start_held_calls(service, 1)
        none = bytes([0, frames.MAX_STREAMS, 0, 0, 0, 0])
        stream.peer.send(frames.encode_frame(frames.SETTINGS, 0, none))
        stream.respond(b"last")
        self.assert_body(call.result(), b"last")
        self.assert_closed(stream.peer)

    def test_the_limit_counts_calls_over_all_loops(self):
        service = self.serve({"server.loops": 4}, limit=1, queue=1)
        (first, held), = self.start_held_calls(service, 1)
        queued = self.begin_queued_call("/next")
        held.respond()
        self.assert_body(first.result(), b"")
        self.assert_body(queued.result(), b"/next")
        for _ in range(12):
            self.assert_works()

    def test_an_idle_connection_is_closed(self):
        service = self.serve(idle_ms=SHORT_MS)
        self.assert_works()
        self.assert_closed(service.peers[0])
        self.assert_works()

    def test_a_connection_follows_a_change_of_address(self):
        old = self.close_on_cleanup(Http2Upstream("127.0.0.2"))
        new = self.close_on_cleanup(Http2Upstream("127.0.0.3", old.port))
        dns = self.start_resolver({"service.test": [old.host]})
        self.start(old.url("service.test"),
                   {"server.loops": 1, "dns.servers": dns.address, "dns.max_ttl_ms": 1},
                   protocol="http2")
        self.assert_works()
        dns.names["service.test"] = [new.host]
        wait_until(lambda: self.assert_works() or new.requests, "a call to the new address")
        self.assert_closed(old.peers[0])


class Resending(Http2Test):
    def test_a_refused_post_is_sent_again_but_not_indefinitely(self):
        service = self.serve()
        service.script["/once"] = run_in_sequence(lambda s: s.fail(REFUSED_STREAM), echo_target)
        self.assert_works("/once", method="POST", size=10)
        self.assertEqual([each.body for each in service.requests], [make_pattern(10)] * 2)
        for path, action in {"/reset": lambda s: s.fail(REFUSED_STREAM),
                             "/away": lambda s: s.send_goaway(0)}.items():
            service.script[path] = action
            result = self.call(path, method="POST")
            self.assert_failed(result, "OW_CONNECT_FAILED", "REFUSED_STREAM")
            self.assertEqual((result.outcome_unknown, len(service.get_requests(path))), (False, 4))

    def test_goaway_moves_only_the_calls_that_it_did_not_process(self):
        service = self.serve()
        (kept, stream), (moved, _) = self.start_held_calls(service, 2, method="POST")
        stream.send_goaway(stream.id)
        service.wait_for_request("/held", 3).respond(b"moved")
        self.assert_body(moved.result(), b"moved")
        stream.respond(b"kept")
        self.assert_body(kept.result(), b"kept")
        self.assert_closed(stream.peer)

    def test_a_lost_connection_repeats_a_get_and_leaves_a_post_unknown(self):
        service = self.serve()
        self.assert_works()
        (post, _), = self.start_held_calls(service, 1, method="POST")
        service.script["/get"] = run_in_sequence(lambda stream: stream.peer.close(), echo_target)
        self.assert_works("/get")
        self.assert_failed(post.result(), "OW_DISCONNECTED")
        self.assertEqual((post.result().outcome_unknown, len(service.get_requests("/held"))),
                         (True, 1))

    def test_a_broken_frame_ends_the_connection(self):
        self.serve().script["/"] = lambda s: s.peer.send(frames.encode_frame(frames.DATA, 0, b"x"))
        self.assert_failed(self.call(), "OW_BAD_REPLY", "HTTP/2 protocol error")
        self.assert_works()
