"""A raw WebSocket client for the tests: sends exact frames and parses frames strictly."""
import struct

from raw_http import RawConnection, build_request

MORE, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
MASK = b"\x01\x80\xff\x37"

# The key is that of RFC 6455's example.
HEADERS = {"Upgrade": "WebSocket", "Connection": "keep-alive, Upgrade",
           "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}


def build_handshake(path="/ws", changes=None, **options):
    headers = {**HEADERS, **(changes or {})}
    return build_request(f"GET {path}", *[f"{k}: {v}" for k, v in headers.items() if v], **options)


def encode_frame(opcode, payload=b"", final=True):
    size = len(payload)
    length = (bytes([0x80 | size]) if size < 126 else
              struct.pack("!BH", 0xfe, size) if size < 65536 else struct.pack("!BQ", 0xff, size))
    mask = (MASK * (size // 4 + 1))[:size]
    masked = int.from_bytes(payload, "big") ^ int.from_bytes(mask, "big")
    return bytes([0x80 * final | opcode]) + length + MASK + masked.to_bytes(size, "big")


def encode_close_payload(number, reason=b""):
    return struct.pack("!H", number) + reason


class WebSocket(RawConnection):
    def __init__(self, app, path="/ws", sent=b""):
        super().__init__(app, build_handshake(path) + sent)
        assert self.read().status == 101

    def receive(self):
        """The opcode and payload of the next frame."""
        first, size = self._file.read(2)
        assert first & 0xf0 == 0x80 and size < 128, (first, size)
        if size >= 126:
            size = int.from_bytes(self._file.read(2 if size == 126 else 8), "big")
        return first & 15, self._file.read(size)

    def echo(self, payload):
        self.send(encode_frame(TEXT, payload))
        assert self.receive() == (TEXT, payload)

    def read_close_code(self):
        """Returns the code of the close frame, after which the connection must close gracefully."""
        while (received := self.receive())[0] != CLOSE:
            pass
        assert self.read_to_end() == b""
        return int.from_bytes(received[1][:2], "big")
