"""The workloads and their targets, as data: one entry is one row of the table."""
from dataclasses import dataclass

from . import setups
from .database import FORTUNES_SHOWN

ExpectedBody = bytes | dict[str, object] | tuple[bytes, ...]


@dataclass(frozen=True)
class Beat:
    """Cost `factor` times less than `peer`, or than the best peer if none is named."""
    factor: float
    peer: str | None = None


@dataclass(frozen=True)
class AtMost:
    figure: float


@dataclass(frozen=True)
class AtLeast:
    figure: float


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    path: str
    # The exact body as bytes, fields that a JSON body must have, or substrings in order.
    response: ExpectedBody
    target: Beat | AtMost
    connections: int
    peers_path: str | None = None  # where the peers lack `path`


@dataclass(frozen=True)
class Load(Workload):
    """Measures server CPU per request, in microseconds."""
    pipeline: int = 1
    streams: int = 0  # at once on each connection, which makes it HTTP/2
    has_floor: bool = False
    # The peers that can run it, if not all can. `Server.routes` excludes a peer too.
    peers: tuple[str, ...] | None = None
    setup: setups.Setup = setups.PLAIN
    headers: tuple[str, ...] = ()
    body: bytes = b""  # makes it a POST
    returns_cookie: bool = False  # each request sends the cookie that the first response set


@dataclass(frozen=True)
class Saturated(Load):
    """Measures the probe's p99 latency, in milliseconds, while its pool can take no more."""


@dataclass(frozen=True)
class Waiting(Workload):
    """Measures growth in PSS per waiting request, in KB. `path` has {ms} where the wait goes."""
    upstream_calls: int = 0


@dataclass(frozen=True)
class Piped(Workload):
    """Measures peak growth in PSS, in MB, while a slow client reads `response` repeated to `size`
    bytes. `path` has {size} where that goes."""
    size: int = 0


HELLO = b"Hello, World!"
ITEM: dict[str, object] = {"id": 1, "name": "item-1", "price": 199}
SUMMARY: dict[str, object] = {"count": 3, "total": 897, "names": ["item-1", "item-2", "item-3"]}
WORLD = (b'{"id":', b',"randomNumber":')
TLS_PEERS = ("nginx", "aspnet", "go")
# What every server finds in STATIC_DIR.
FILES = {"small.bin": bytes(range(256)) * 4, "large.bin": bytes(range(256)) * 40 * 1024}


def build_table(rows: int) -> bytes:
    return ("<!doctype html><html><head><title>Items</title></head><body><table>" + "".join(
        f"<tr><td>{i}</td><td>Item &lt;{i}&gt; &amp; co</td><td>{i * 100 + 99}</td></tr>"
        for i in range(1, rows + 1)) + "</table></body></html>").encode()


def build_query(name: str, title: str, path: str, response: ExpectedBody, target: Beat,
                connections: int = 64, setup: setups.Setup = setups.POSTGRES) -> Load:
    return Load(name, title, path, response, target, connections, peers=("go",), setup=setup)


WORKLOADS: list[Workload] = [
    Load("fanout-20ms", "`/fanout` of 3, 20 ms each, 1,000 connections, µs",
         "/fanout?n=3&ms=20", SUMMARY, Beat(2), connections=1000, has_floor=True),
    Load("fanout", "`/fanout` of 3, no delay, 64 connections, µs",
         "/fanout?n=3&ms=0", SUMMARY, Beat(1.7), connections=64, has_floor=True),
    Load("fanout-http2", "`/fanout` of 3, no delay, to an HTTP/2 upstream, µs",
         "/fanout?n=3&ms=0", SUMMARY, Beat(2), connections=64, peers=("go", "aspnet"),
         setup=setups.HTTP2_UPSTREAM),
    Load("fanout-cached", "`/fanout-cached` of 3, beside the peers' uncached `/fanout`, µs",
         "/fanout-cached?n=3&ms=0", SUMMARY, Beat(4, "hyper"), connections=64,
         peers_path="/fanout?n=3&ms=0"),
    Load("relay", "`/relay`, µs",
         "/relay", ITEM, Beat(1), connections=64),
    Load("plaintext", "`/plaintext`, µs",
         "/plaintext", HELLO, Beat(1), connections=64, has_floor=True),
    Load("pipelined", "`/plaintext` pipelined by 16, µs",
         "/plaintext", HELLO, Beat(1.5, "aspnet"), connections=64, pipeline=16),
    Load("tls", "`/plaintext` over TLS, µs",
         "/plaintext", HELLO, Beat(1, "nginx"), connections=64, peers=TLS_PEERS,
         setup=setups.TLS),
    Load("http2", "`/plaintext` over HTTP/2 and TLS, one stream at a time, µs",
         "/plaintext", HELLO, Beat(1, "nginx"), connections=64, streams=1, peers=TLS_PEERS,
         setup=setups.TLS),
    Load("http2-streams", "`/plaintext` over HTTP/2 and TLS, 16 streams at once, µs",
         "/plaintext", HELLO, Beat(1, "nginx"), connections=64, streams=16, peers=TLS_PEERS,
         setup=setups.TLS),
    build_query("db", "`/db`, µs", "/db", WORLD, Beat(2)),
    build_query("fortunes", "`/fortunes`, µs", "/fortunes", FORTUNES_SHOWN, Beat(2)),
    # A peer ignores `shared`.
    build_query("db-shared", "`/db` with shared round trips, µs", "/db?shared=1", WORLD, Beat(4)),
    build_query("fortunes-shared", "`/fortunes` with shared round trips, µs",
                "/fortunes?shared=1", FORTUNES_SHOWN, Beat(4)),
    Load("static-small", "A static file of 1 KB, µs", "/static/small.bin", FILES["small.bin"],
         Beat(1 / 1.2, "nginx"), connections=64, peers=("nginx",)),
    Load("static-large", "A static file of 10 MB, µs", "/static/large.bin", FILES["large.bin"],
         Beat(1 / 1.2, "nginx"), connections=8, peers=("nginx",)),
    Load("table", "A view of 100 rows, µs",
         "/table?rows=100", build_table(100), Beat(2), connections=64, peers=("go", "aspnet")),
    Waiting("waiting-fanout", "Waiting `/fanout`, KB",
            "/fanout?n=3&ms={ms}", SUMMARY, AtMost(10), connections=2000, upstream_calls=3),
    Waiting("waiting-wait", "Waiting `/wait`, KB",
            "/wait?ms={ms}", b"done", AtMost(5.5), connections=5000),
    Waiting("waiting-pair", "Waiting pair, KB",
            "/wait-pair?ms={ms}", b"done", AtMost(2), connections=5000, peers_path="/wait?ms={ms}"),
    Piped("pipe-1gb", "1 GB piped to a slow client, MB",
          "/pipe?path=/bytes/{size}", b"x", AtMost(2), connections=1, size=1000_000_000),
    Saturated("full-pool", "`/plaintext` p99 with every pool thread busy and the queue full, ms",
              "/plaintext", HELLO, AtMost(5), connections=64),
]
