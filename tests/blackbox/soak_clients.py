"""The soak test's client scenarios. Each connects to a server and checks every token it reads."""
import contextlib
import http.client
import socket
import ssl
import struct
from urllib.parse import urlencode

import frames
import ws_frames
from frames import Session
from raw_http import RawConnection, build_request
from ws_frames import WebSocket

CALLS, QUERIES = ["http1", "https", "http2"], ["sql", "shared", "transaction"]
SERVICE_NAMES = [*CALLS, *QUERIES, "redis", "pool", "echo"]


class Endpoint:
    """Connects to an application, over TLS if there is a `ca`."""

    def __init__(self, app, ca, protocol):
        self._app, self._tls = app, None
        if ca:
            self._tls = ssl.create_default_context(cafile=ca.file)
            self._tls.set_alpn_protocols([protocol])

    def connect(self):
        sock = self._app.connect()
        return self._tls.wrap_socket(sock, server_hostname=self._app.host) if self._tls else sock


class RequestSpec:
    """A token, the services that it passes through, and an optional fault to inject in them."""

    def __init__(self, random, token, **chosen):
        self.token = token
        self.query = {"via": random.sample(SERVICE_NAMES, random.choice([1, 1, 1, 2, 4])),
                      "times": random.choice([1, 1, 1, 10, 400]), "timeout_ms": 5000}
        if random.random() < 0.2:
            self.query.update(fault="yes", times=1,
                              sleep_ms=random.choice([0, 5, 30, 300]),
                              timeout_ms=random.choice([1, 3, 10, 30, 100, 150]))
        self.query.update(chosen)
        self.body = token.encode() if random.random() < 0.3 else None
        self.expected = token.encode() * self.query["times"] * len(self.query["via"])

    def get_target(self, route="answer"):
        return f"/{route}/{self.token}?{urlencode(self.query, doseq=True)}"

    def get_request_line(self):
        return f"{'POST' if self.body else 'GET'} {self.get_target()}"

    def encode(self):
        return build_request(self.get_request_line(), body=self.body or b"")


def is_served(endpoint):
    """Whether every service works, on enough connections to reach both loops."""
    for _ in range(8):
        with RawConnection(endpoint, build_request(
                f"GET /answer/x?{urlencode({'via': SERVICE_NAMES}, doseq=True)}")) as conn:
            if conn.read().body != b"x" * len(SERVICE_NAMES):
                return False
    return True


class Client:
    """`note` is called with each kind of success, and with the status of each failure."""

    def __init__(self, name, server, random, note, pause):
        self.name, self.app, self.random, self.note, self.pause = (
            name, server.app, random, note, pause)
        self.http1, self.http2 = server.http1, server.http2
        self._tokens = 0

    def create_token(self):
        self._tokens += 1
        return f"~{self.name}.{self._tokens}~"

    def create_request(self, **chosen):
        return RequestSpec(self.random, self.create_token(), **chosen)

    def create_requests(self, maximum):
        return [self.create_request() for _ in range(self.random.randint(1, maximum))]

    def check(self, spec, status, body):
        if status == 200:
            assert body == spec.expected, f"wrong token: {spec.get_target()} got {body[:200]}"
            self.note("tokens", *spec.query["via"])
        else:
            assert status in (502, 503, 504), f"{spec.get_target()} got {status} {body[:200]}"
            assert b"~" not in body and b"stray" not in body, (
                f"{spec.get_target()} got {body[:200]}")
            self.note(status)

    def read(self, conn, spec):
        """Returns whether the connection stays open."""
        response = conn.read()
        self.check(spec, response.status, response.body)
        return response.headers.get("connection") != "close"

    def choose_opening(self):
        """Returns an endpoint and valid initial bytes for it, in a random protocol."""
        specs = self.create_requests(3)
        heads = [frames.encode_headers(2 * number + 1, frames.encode_header_block(
            frames.build_fields(f"GET {e.get_target()}"))) for number, e in enumerate(specs)]
        return self.random.choice([
            (self.http1, b"".join(spec.encode() for spec in specs)),
            (self.http1, build_request(f"GET {specs[0].get_target('events')}")),
            (self.http1, ws_frames.build_handshake(specs[0].get_target("ws"))
             + ws_frames.encode_frame(ws_frames.TEXT, self.create_token().encode()) * 3),
            (self.http2, frames.PREFACE + frames.encode_frame(frames.SETTINGS) + b"".join(heads))])

    def send_sequential(self):
        with RawConnection(self.http1) as conn:
            for spec in self.create_requests(20):
                conn.send(spec.encode())
                if not self.read(conn, spec) or self.pause(0.1):
                    break

    def send_pipelined(self):
        specs = self.create_requests(8)
        with RawConnection(self.http1, b"".join(spec.encode() for spec in specs)) as conn:
            all(self.read(conn, spec) for spec in specs)

    def send_slowly(self):
        spec = self.create_request()
        with RawConnection(self.http1) as conn:
            rest = spec.encode()
            while rest:
                size = self.random.randint(1, 12)
                conn.send(rest[:size])
                rest = rest[size:]
                self.pause(0.05)
            self.read(conn, spec)

    def send_and_half_close(self):
        spec = self.create_request()
        with RawConnection(self.http1, spec.encode()) as conn:
            socket.socket.shutdown(conn.socket, socket.SHUT_WR)  # bypasses TLS
            if conn.await_response():  # otherwise the server treated it as a disconnect
                self.read(conn, spec)

    def send_multiplexed(self):
        with Session(self.http2) as session:
            for _ in range(self.random.randint(1, 5)):
                started = {}
                for spec in self.create_requests(8):
                    stream = session.start(spec.get_request_line(), end=not spec.body)
                    if spec.body:
                        session.write(stream, spec.body)
                    started[stream] = spec
                for stream, spec in started.items():
                    if self.random.random() < 0.1:
                        session.send(frames.encode_frame(frames.RESET, stream,
                                                         frames.encode_uint32(frames.CANCEL)))
                    else:
                        response = session.await_response(stream)
                        assert response.ended, (
                            f"{spec.get_target()} was reset with {response.reset}")
                        self.check(spec, response.status, response.body)
                if self.pause(0.4):
                    break

    def check_event(self, spec, status, text):
        if status != 200:
            self.check(spec, status, text)
        elif text.endswith(b"\n\n"):
            self.check(spec, status, text.removeprefix(b"data: ")[:-2])
        else:
            self.note("broken off")

    def read_events(self):
        spec = self.create_request()
        with RawConnection(self.http1, build_request(f"GET {spec.get_target('events')}")) as conn:
            with http.client.HTTPResponse(conn.socket) as response:
                response.begin()
                text = b""
                with contextlib.suppress(http.client.IncompleteRead, ConnectionResetError):
                    while not text.endswith(b"\n\n") and (chunk := response.read1()):
                        text += chunk
                self.check_event(spec, response.status, text)

    def read_events_http2(self):
        spec = self.create_request()
        with Session(self.http2) as session:
            seen = session.streams[session.start(f"GET {spec.get_target('events')}")]
            session.read_until(lambda: seen.body.endswith(b"\n\n") or seen.ended
                               or seen.reset is not None)
            self.check_event(spec, seen.status or 200, seen.body)

    def exchange_messages(self):
        spec = self.create_request(timeout_ms=5000)
        with RawConnection(self.http1, ws_frames.build_handshake(spec.get_target("ws"))) as conn:
            if (response := conn.read()).status != 101:
                return self.check(spec, response.status, response.body)
            for _ in range(self.random.randint(1, 10)):
                spec = self.create_request(**spec.query)
                conn.send(ws_frames.encode_frame(ws_frames.TEXT, spec.token.encode()))
                opcode, payload = WebSocket.receive(conn)
                if opcode == ws_frames.CLOSE:
                    return self.note("broken off")
                self.check(spec, 200, payload)
                self.pause(0.1)
            conn.send(ws_frames.encode_frame(ws_frames.CLOSE, ws_frames.encode_close_payload(1000)))

    def send_and_reset(self):
        endpoint, data = self.choose_opening()
        cut = self.random.choice([len(data), self.random.randrange(len(data))])
        with RawConnection(endpoint, data[:cut]) as conn:
            self.pause(self.random.choice([0, 0.002, 0.05]))
            conn.reset()

    def send_garbage(self):
        endpoint, data = self.choose_opening()
        index = self.random.randrange(len(data))
        data = data[:index] + self.random.randbytes(
            self.random.choice([1, 10, 1000])) + data[index:]
        with RawConnection(self.random.choice([endpoint, endpoint, self.app]), data):
            self.pause(0.1)

    def send_oversized(self):
        status, data = self.random.choice([
            (414, build_request("GET /" + "x" * 40000)),
            (431, build_request("GET /", "Large: " + "x" * 40000)),
            (413, build_request("POST /answer/x", "Content-Length: 20000000") + bytes(40000))])
        with RawConnection(self.http1, data) as conn:
            assert (response := conn.read()).status in (status, 503), (status, response.status)

    def send_and_stall(self):
        """Stops half-way through a request, possibly for longer than the server's read timeout."""
        endpoint, data = self.choose_opening()
        with RawConnection(self.random.choice([endpoint, endpoint, self.app])) as conn:
            conn.send(data[:self.random.randrange(len(data))])
            self.pause(15)

    def send_without_reading(self):
        line = f"GET {self.create_request(times=400).get_target('flood')}"
        large = b"".join(self.create_request(via=["echo"], times=10000).encode() for _ in range(40))
        no_window = frames.encode_frame(frames.SETTINGS, 0,
                                        struct.pack(">HI", frames.INITIAL_WINDOW, 0))
        with RawConnection(*self.random.choice([
                (self.http1, build_request(line)), (self.http1, large),
                (self.http2, frames.PREFACE + no_window + frames.encode_headers(
                    1, frames.encode_header_block(frames.build_fields(line))))])):
            self.pause(45)


# Per server: the number of clients for each scenario, and the maximum pause between two runs.
VERIFYING_CLIENTS = {Client.send_sequential: (3, 0.1), Client.send_pipelined: (2, 1),
                     Client.send_slowly: (2, 0.1),
                     Client.send_and_half_close: (1, 0.5), Client.send_multiplexed: (2, 0.5),
                     Client.read_events: (1, 0.5),
                     Client.read_events_http2: (1, 0.5), Client.exchange_messages: (2, 0.5)}
MISBEHAVING_CLIENTS = {Client.send_and_reset: (1, 0.2), Client.send_garbage: (1, 0.3),
                       Client.send_oversized: (1, 1),
                       Client.send_and_stall: (4, 1), Client.send_without_reading: (3, 1)}
