"""The soak test's upstreams, PostgreSQL and Redis, and their faults and outages."""
import collections
import contextlib
import itertools
import signal
import socket
import threading
import time

import frames
from postgres import Postgres
from postgres_case import OURS
from raw_http import encode_chunks
from redis_server import Redis
from upstream import Upstream, build_response
from upstream_http2 import Http2Upstream

LATE = 0.2  # seconds; exceeds the deadline of a request that requests a fault
STRAY = b'"<stray>"'


def build_http1_faults(peer, body):
    """Stray bytes share a write with their response; sent later, they would look like another."""
    whole = build_response(body)
    head = whole.removesuffix(body)
    return {
        None: lambda: peer.send(whole),
        "chunked": lambda: peer.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                                     + encode_chunks(body[:3], body[3:])),
        "late": lambda: (time.sleep(LATE), peer.send(whole)),
        "late body": lambda: (peer.send(head), time.sleep(LATE), peer.send(body)),
        "hang": lambda: None,
        "reset in head": lambda: (peer.send(head[:20]), peer.reset()),
        "reset in body": lambda: (peer.send(whole[:-5]), peer.reset()),
        "too short": lambda: peer.send(whole[:-5]),
        "too long": lambda: peer.send(build_response(body[:-5]) + body[-5:]),
        "extra": lambda: peer.send(whole + build_response(STRAY)),
        "close": lambda: (peer.send(whole), peer.close()),
    }


def build_http2_faults(stream):
    peer, body = stream.peer, stream.body

    def send_later(data):
        def send():
            with contextlib.suppress(OSError):
                peer.send(data)
        threading.Timer(LATE, send).start()

    def send_with_length(length):
        stream.respond(body, 200, ("content-length", str(length)))

    return {
        None: lambda: stream.respond(body),
        "chunked": lambda: peer.send(stream.encode_headers() + stream.encode_data(body[:3],
                                                                                  end=False)
                                     + stream.encode_data(body[3:])),
        "late": lambda: send_later(stream.encode_headers() + stream.encode_data(body)),
        "late body": lambda: (peer.send(stream.encode_headers()),
                              send_later(stream.encode_data(body))),
        "hang": lambda: None,
        "reset in head": lambda: (peer.send(stream.encode_headers()[:12]), peer.reset()),
        "reset in body": lambda: (
            peer.send(stream.encode_headers() + stream.encode_data(body[:3], end=False)),
            stream.fail(frames.INTERNAL_ERROR)),
        "too short": lambda: send_with_length(len(body) + 5),
        "too long": lambda: send_with_length(len(body) - 5),
        "extra": lambda: peer.send(stream.encode_headers() + stream.encode_data(body)
                                   + stream.encode_data(STRAY)),
        "close": lambda: (stream.respond(body), stream.send_goaway(stream.id)),
    }


FAULTS = [name for name in build_http1_faults(None, b"") if name]


class Services:
    """`settings` point an application at them. `note` is called for each injected fault.

    An outage is a function of `wait`, which it calls while the service is out."""

    def __init__(self, stack, ca, note):
        self._record, self._unavailable = note, False
        self._fault_counts = {name: itertools.cycle(FAULTS) for name in ["http1", "http2"]}
        self.postgres = stack.enter_context(Postgres())
        self.redis = stack.enter_context(contextlib.closing(Redis()))
        self.upstreams = {"http1": Upstream(), "http2": Http2Upstream(),
                          "https": Upstream(tls=ca.create_server_context("IP:127.0.0.1"))}
        self.settings = {"database.main.url": self.postgres.url, "redis.cache.url": self.redis.url,
                         "upstream.https.ca_file": ca.file,
                         "upstream.http2.protocol": "http2"}
        for name, upstream in self.upstreams.items():
            stack.callback(upstream.close)
            upstream.requests = collections.deque(maxlen=0)
            upstream.script["/"] = self._respond_http2 if name == "http2" else self._respond_http1
            self.settings[f"upstream.{name}.url"] = upstream.url()
        self.outages = [[self.make_upstreams_unavailable, self.disconnect_upstreams],
                        [self.disconnect_postgres, self.suspend_postgres, self.restart_postgres,
                         self.crash_postgres],
                        [self.disconnect_redis, self.suspend_redis, self.crash_redis]]

    def _respond_http1(self, request):
        if self._unavailable:
            request.peer.send(build_response(STRAY, "503 Service Unavailable"))
        else:
            self._inject_fault(request, "http1", build_http1_faults(request.peer, request.body))

    def _respond_http2(self, stream):
        if self._unavailable:
            stream.respond(STRAY, 503)
        else:
            self._inject_fault(stream, "http2", build_http2_faults(stream))

    def _inject_fault(self, request, protocol, faults):
        """Injects the next fault, round-robin, if `request` asks for one."""
        fault = next(self._fault_counts[protocol]) if "fault" in request.headers else None
        if fault:
            self._record(fault)
        faults[fault]()

    def make_upstreams_unavailable(self, wait):
        self._unavailable = True
        wait()
        self._unavailable = False

    def disconnect_upstreams(self, wait=None):
        for upstream in self.upstreams.values():
            for peer in list(upstream.peers):
                if peer.ended.is_set():
                    upstream.peers.remove(peer)
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(peer.sock, socket.SHUT_RDWR)  # bypasses TLS

    def disconnect_postgres(self, wait=None):
        self.postgres.run_sql(f"SET client_min_messages = error; "
                              f"SELECT pg_terminate_backend(pid) {OURS}")

    def suspend_postgres(self, wait):
        self.postgres.suspend()
        wait()
        self.postgres.resume()

    def restart_postgres(self, wait):
        self.postgres.stop()
        wait()
        self.postgres.start()

    def crash_postgres(self, wait):
        self.postgres.kill()
        wait()
        self.postgres.start()

    def disconnect_redis(self, wait=None):
        self.redis.drop_clients()

    def suspend_redis(self, wait):
        self.redis.process.send_signal(signal.SIGSTOP)
        wait()
        self.redis.process.send_signal(signal.SIGCONT)

    def crash_redis(self, wait):
        self.redis.kill()
        wait()
        self.redis.start()

    def disconnect_all(self):
        """Closes the idle connections of the applications' connection pools."""
        self.disconnect_upstreams()
        self.disconnect_postgres()
        self.disconnect_redis()
