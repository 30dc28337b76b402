"""A scripted DNS server on loopback."""
import ipaddress
import socket
import struct
import threading

RECORD_TYPES = {4: 1, 6: 28}  # A and AAAA, by IP version
NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME = 0, 2, 3


def get_record_type(question):
    return int.from_bytes(question[-4:-2], "big")


class Resolver:
    """Resolves from `names`, which maps a name to addresses. `queries` lists the queried names.

    `failing_versions` has the IP versions, 4 for A and 6 for AAAA, whose queries get SERVFAIL.
    """

    def __init__(self):
        self.names, self.queries = {}, []
        self.ttl = 300
        self.failing = False
        self.failing_versions = set()
        self._held, self._held_types = None, []
        self._lock = threading.Lock()
        self._sock = socket.socket(type=socket.SOCK_DGRAM)
        self._sock.bind(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self._sock.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def hold(self, versions=(4, 6)):
        """Defers responses for the IP `versions` until release()."""
        with self._lock:
            self._held, self._held_types = [], [RECORD_TYPES[each] for each in versions]

    def has_held_query(self):
        return bool(self._held)

    def release(self):
        with self._lock:
            for query in self._held:
                self._respond(*query)
            self._held = None

    def _serve(self):
        while True:
            packet, sender = self._sock.recvfrom(512)
            if not packet:
                return
            labels, index = [], 12
            while length := packet[index]:
                labels.append(packet[index + 1:index + 1 + length].decode().lower())
                index += 1 + length
            query = packet[:index + 5], ".".join(labels), sender
            with self._lock:
                self.queries.append(query[1])
                if self._held is None or get_record_type(query[0]) not in self._held_types:
                    self._respond(*query)
                else:
                    self._held.append(query)

    def _respond(self, question, name, sender):
        expected = get_record_type(question)
        fails = self.failing or expected in map(RECORD_TYPES.get, self.failing_versions)
        code = SERVER_FAILURE if fails else NO_ERROR if name in self.names else NO_SUCH_NAME
        addresses = map(ipaddress.ip_address, self.names[name] if code == NO_ERROR else [])
        records = [struct.pack("!HHHIH", 0xC00C, expected, 1, self.ttl, len(a.packed)) + a.packed
                   for a in addresses if RECORD_TYPES[a.version] == expected]
        head = question[:2] + struct.pack("!5H", 0x8180 | code, 1, len(records), 0, 0)
        self._sock.sendto(head + question[12:] + b"".join(records), sender)

    def close(self):
        self._sock.sendto(b"", self._sock.getsockname())
        self._thread.join()
        self._sock.close()
