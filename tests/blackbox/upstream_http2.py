"""A scripted HTTP/2 server on loopback: a test chooses every frame that it sends."""
import contextlib
import struct
from dataclasses import dataclass

import frames
from frames import ACK, END_STREAM, encode_frame, encode_uint32
from upstream import Request, Upstream


@dataclass
class Stream(Request):
    id: int = 0
    reset: int | None = None  # the code of the client's RST_STREAM

    def encode_headers(self, status=200, *fields, end=False):
        return frames.encode_headers(
            self.id, frames.encode_header_block([(":status", str(status)), *fields]), end)

    def encode_data(self, body, end=True):
        return encode_frame(frames.DATA, self.id, body, END_STREAM * end)

    def respond(self, body=b"", status=200, *fields):
        self.peer.send(self.encode_headers(status, *fields) + self.encode_data(body))

    def fail(self, code):
        self.peer.send(encode_frame(frames.RESET, self.id, encode_uint32(code)))

    def send_goaway(self, last):
        self.peer.send(encode_frame(frames.GOAWAY, 0,
                                    encode_uint32(last) + encode_uint32(frames.NO_ERROR)))


def echo_target(stream):
    stream.respond(stream.target.encode())


class Http2Upstream(Upstream):
    """Responds by `script[path]`, a function of the Stream. It never acknowledges a PING."""

    max_streams = 100

    def _serve(self, peer):
        with contextlib.suppress(OSError):
            if self.tls:
                peer.sock = self.tls.wrap_socket(peer.sock, server_side=True)
            with (peer.sock, peer.sock.makefile("rb") as peer.input,
                  contextlib.closing(frames.Inflater()) as inflater):
                peer.send(encode_frame(frames.SETTINGS, 0,
                                       struct.pack(">HI", frames.MAX_STREAMS, self.max_streams)))
                if peer.input.read(len(frames.PREFACE)) == frames.PREFACE:
                    self._read_frames(peer, inflater)
        peer.ended.set()

    def _read_frames(self, peer, inflater):
        streams = {}
        while not peer.input.closed and (start := peer.input.read(9)):
            kind, flags, number = struct.unpack(">BBI", start[3:])
            payload = peer.input.read(int.from_bytes(start[:3], "big"))
            if kind == frames.SETTINGS and not flags:
                peer.send(encode_frame(frames.SETTINGS, flags=ACK))
            elif kind == frames.HEADERS:
                fields = inflater.read(payload)
                streams[number] = Stream(fields[":method"], fields[":path"], fields, peer,
                                         id=number)
            elif kind == frames.RESET:
                streams[number].reset = int.from_bytes(payload, "big")
            elif kind == frames.DATA and streams[number].target not in self.early:
                streams[number].body += payload
                peer.send(b"".join(encode_frame(frames.WINDOW, each, encode_uint32(len(payload)))
                                   for each in (0, number)))
            if kind in (frames.HEADERS, frames.DATA):
                stream = streams[number]
                if kind == frames.HEADERS if stream.target in self.early else flags & END_STREAM:
                    self.requests.append(stream)
                    self.script.get(stream.target, echo_target)(stream)
