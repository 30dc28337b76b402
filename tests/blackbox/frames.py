"""A raw HTTP/2 client for the server tests: sends exact frames and records those received."""
import collections
import ctypes
import struct

from raw_http import ServerTest

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, PRIORITY, RESET, SETTINGS, PUSH, PING, GOAWAY, WINDOW, CONTINUATION = range(10)
END_STREAM = ACK = 1
END_HEADERS = 4
(NO_ERROR, PROTOCOL_ERROR, INTERNAL_ERROR, FLOW_CONTROL_ERROR, _, STREAM_CLOSED, FRAME_SIZE_ERROR,
 REFUSED_STREAM, CANCEL, COMPRESSION_ERROR, _, ENHANCE_YOUR_CALM) = range(12)
MAX_STREAMS, INITIAL_WINDOW = 3, 4
MAX_FRAME_SIZE, FIRST_WINDOW, MAX_WINDOW = 16384, 65535, 2**31 - 1


def encode_frame(kind, stream=0, payload=b"", flags=0):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def encode_uint32(number):
    return struct.pack(">I", number)


def _encode_string(text):
    data = text.encode("latin-1")
    if len(data) < 127:
        return bytes([len(data)]) + data
    length, rest = [127], len(data) - 127
    while rest >= 128:
        length.append(rest % 128 + 128)
        rest //= 128
    return bytes([*length, rest]) + data


def encode_header_block(fields, indexed=False):
    return b"".join(bytes([64 * indexed]) + _encode_string(n) + _encode_string(v)
                    for n, v in fields)


def build_fields(line, *headers):
    method, path = line.split(" ", 1)
    return [(":method", method), (":scheme", "http"), (":authority", "test"), (":path", path),
            *(header.split(": ", 1) for header in headers)]


def _split_payload(data):
    return [data[index:index + MAX_FRAME_SIZE] for index in range(0, len(data), MAX_FRAME_SIZE)]


def encode_headers(stream, encoded, end=True):
    """Encodes a header block as HEADERS and as many CONTINUATION frames as it needs."""
    first, *rest = _split_payload(encoded)
    return encode_frame(
        HEADERS, stream, first, END_STREAM * end + END_HEADERS * (not rest)) + b"".join(
            encode_frame(CONTINUATION, stream, chunk, END_HEADERS * (number == len(rest)))
            for number, chunk in enumerate(rest, 1))


class _Field(ctypes.Structure):
    _fields_ = [("name", ctypes.c_void_p), ("value", ctypes.c_void_p),
                ("name_len", ctypes.c_size_t), ("value_len", ctypes.c_size_t),
                ("flags", ctypes.c_uint8)]


class Inflater:
    """nghttp2's HPACK decoder."""

    library = ctypes.CDLL("libnghttp2.so.14")

    def __init__(self):
        self._state = ctypes.c_void_p()
        assert self.library.nghttp2_hd_inflate_new(ctypes.byref(self._state)) == 0

    def read(self, encoded):
        final, emit = 1, 2
        fields, field, flags = {}, _Field(), ctypes.c_int()
        while not flags.value & final:
            used = self.library.nghttp2_hd_inflate_hd2(
                self._state, ctypes.byref(field), ctypes.byref(flags), encoded,
                ctypes.c_size_t(len(encoded)), 1)
            assert used >= 0, "a broken header block"
            encoded = encoded[used:]
            if flags.value & emit:
                fields[ctypes.string_at(field.name, field.name_len).decode()] = ctypes.string_at(
                    field.value, field.value_len).decode("latin-1")
        self.library.nghttp2_hd_inflate_end_headers(self._state)
        return fields

    def close(self):
        self.library.nghttp2_hd_inflate_del(self._state)


class Stream:
    """What was received on one stream. `reset` is the error code of its RST_STREAM."""

    def __init__(self):
        self.statuses, self.headers, self.body = [], {}, bytearray()
        self.ended, self.reset, self.credit = False, None, 0

    @property
    def status(self):
        return self.statuses[-1] if self.statuses else None


class Session:
    """A prior-knowledge connection. `window` is each stream's initial receive window."""

    def __init__(self, app, window=MAX_WINDOW):
        self.socket = app.connect()
        self._file = self.socket.makefile("rb")
        self._inflater = Inflater()
        self.streams = collections.defaultdict(Stream)
        self.settings, self.goaways, self.pings, self._pongs = {}, [], [], 0
        self.next_id = 1
        try:
            self.send(PREFACE,
                      encode_frame(SETTINGS, 0, struct.pack(">HI", INITIAL_WINDOW, window)),
                      encode_frame(WINDOW, 0, encode_uint32(MAX_WINDOW - FIRST_WINDOW)))
            self.read_until(lambda: self.settings)
            self.send(encode_frame(SETTINGS, flags=ACK))
        except OSError:
            self.__exit__()
            raise

    def send(self, *frames):
        self.socket.sendall(b"".join(frames))

    def allocate_stream_id(self):
        self.next_id += 2
        return self.next_id - 2

    def start(self, line, *headers, end=True):
        stream = self.allocate_stream_id()
        self.send(encode_headers(stream, encode_header_block(build_fields(line, *headers)), end))
        return stream

    def get_send_window(self, stream):
        """Returns how many bytes flow control allows to be sent on `stream`."""
        return min(self.settings[INITIAL_WINDOW] + self.streams[stream].credit,
                   FIRST_WINDOW + self.streams[0].credit)

    def write(self, stream, body, end=True):
        """Sends `body` within the flow-control window, and returns early if `stream` is reset."""
        seen, rest = self.streams[stream], memoryview(body)
        while rest and seen.reset is None:
            self.read_until(lambda: self.get_send_window(stream) > 0 or seen.reset is not None)
            size = min(len(rest), self.get_send_window(stream), MAX_FRAME_SIZE)
            self.send(encode_frame(DATA, stream, rest[:size]))
            seen.credit -= size
            self.streams[0].credit -= size
            rest = rest[size:]
        if end and seen.reset is None:
            self.send(encode_frame(DATA, stream, flags=END_STREAM))

    def await_response(self, stream):
        """Waits for a stream to end or be reset."""
        seen = self.streams[stream]
        self.read_until(lambda: seen.ended or seen.reset is not None)
        return seen

    def send_request(self, line, *headers, body=None):
        stream = self.start(line, *headers, end=body is None)
        if body is not None:
            self.write(stream, body)
        return self.await_response(stream)

    def sync(self):
        """Waits until the server has read all that was sent."""
        before = self._pongs
        self.send(encode_frame(PING, 0, bytes(8)))
        self.read_until(lambda: self._pongs > before)

    def read_until(self, condition):
        while not condition():
            if not self._read_frame():
                raise ConnectionError(f"the connection ended, after GOAWAY {self.goaways}")

    def await_goaway_code(self):
        """Waits for the server to close, and returns the code of its last GOAWAY."""
        while self._read_frame():
            pass
        return self.goaways[-1][1]

    def _read_frame(self):
        start = self._file.read(9)
        if not start:
            return False
        kind, flags, stream = struct.unpack(">BBI", start[3:])
        payload, seen = self._file.read(int.from_bytes(start[:3], "big")), self.streams[stream]
        if kind == HEADERS:
            seen.headers = self._inflater.read(payload)
            seen.statuses.append(int(seen.headers[":status"]))
        elif kind == DATA:
            seen.body += payload
        elif kind == RESET:
            seen.reset = int.from_bytes(payload, "big")
        elif kind == WINDOW:
            seen.credit += int.from_bytes(payload, "big")
        elif kind == SETTINGS:
            self.settings.update(struct.iter_unpack(">HI", payload))
        elif kind == GOAWAY:
            self.goaways.append(struct.unpack(">II", payload[:8]))
        elif kind == PING and flags & ACK:
            self._pongs += 1
        elif kind == PING:
            self.pings.append(payload)
        seen.ended |= kind in (DATA, HEADERS) and bool(flags & END_STREAM)
        return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._inflater.close()
        self._file.close()
        self.socket.close()


class Http2Test(ServerTest):
    def open_session(self, app=None, **options):
        return self.enterContext(Session(app or self.app, **options))

    def assert_serves(self, session):
        self.assert_response(session.send_request("GET /plaintext"), 200, b"Hello, World!")
