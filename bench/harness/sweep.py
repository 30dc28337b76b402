"""Each feature on small and large inputs. The target is the same for all: behind no peer."""
import json
import random
from dataclasses import replace

from . import setups
from .workloads import HELLO, SUMMARY, WORLD, Beat, ExpectedBody, Load, build_query, build_table

KB, MB = 1000, 1000_000
JSON = ("Content-Type: application/json",)
FORM = ("Content-Type: application/x-www-form-urlencoded",)
MANAGED = ("go", "aspnet")
ALL_WORLDS = (b'[{"id":1,"randomNumber":7920}', b'{"id":10000,"randomNumber":1}]')


def _make_row(name: str, title: str, path: str, response: ExpectedBody, connections: int = 64, *,
              headers: tuple[str, ...] = (), body: bytes = b"",
              peers: tuple[str, ...] | None = None,
              peers_path: str | None = None, setup: setups.Setup = setups.SWEEP) -> Load:
    return Load(name, f"{title}, µs", path, response, Beat(1), connections, peers_path, peers=peers,
                setup=setup, headers=headers, body=body)


def _make_orders(count: int) -> list[dict[str, object]]:
    """About 125 bytes each as JSON."""
    rng = random.Random(count)
    return [{"id": number, "customer": f"Zoë \"{rng.randbytes(8).hex()}\" <shop>",
             "price": rng.randrange(1, 10_000), "weight": rng.randrange(1, 10_000) / 100,
             "tags": ["new", "sale"], "paid": bool(number % 2)} for number in range(count)]


def _make_json(name: str, title: str, count: int, connections: int) -> Load:
    document: dict[str, object] = {"orders": _make_orders(count)}
    return _make_row(name, f"JSON of {title}, read and written", "/json-echo", document,
                     connections,
                     headers=JSON, body=json.dumps(document, ensure_ascii=False).encode())


def _make_xml(name: str, title: str, count: int, connections: int) -> Load:
    orders = "".join(f'<order id="{n}"><customer>Zoë &amp; sons, branch {n}</customer>'
                     f"<price>{n}</price><paid>true</paid></order>" for n in range(count))
    return _make_row(name, f"XML of {title}, read", "/xml-total",
                     {"count": count, "total": sum(range(count))}, connections, peers=MANAGED,
                     headers=("Content-Type: application/xml",),
                     body=f'<orders xmlns="urn:shop">{orders}</orders>'.encode())


def _make_echo_row(name: str, title: str, size: int, connections: int) -> Load:
    body = random.Random(size).randbytes(size)
    return _make_row(name, f"A body of {title}, echoed", "/", body, connections, body=body,
                     headers=("Content-Type: application/octet-stream",))


def _make_response_row(name: str, title: str, size: int, connections: int) -> Load:
    return _make_row(name, f"An upstream's response of {title}", f"/call?path=/bytes/{size}",
                     {"status": 200, "length": size}, connections)


def _make_fanout_row(calls: int, connections: int) -> Load:
    return _make_row(f"fanout-{calls}", f"`/fanout` of {calls}", f"/fanout?n={calls}&ms=0",
                     {"count": calls}, connections,
                     # nginx allows 200 subrequests.
                     peers=(*MANAGED, "hyper", "node") if calls > 200 else None)


def _make_upload_row(size: int) -> bytes:
    return (b'--edge\r\nContent-Disposition: form-data; name="photo"; filename="a.jpg"\r\n\r\n'
            + random.Random(size).randbytes(size) + b"\r\n--edge--\r\n")


SWEEP: list[Load] = [
    _make_row("json", "`/json`", "/json", b'{"message":"Hello, World!"}'),
    _make_row("routes", "One of 1,000 routes", "/api/r987/items/42", b"42"),
    _make_row("headers", "50 headers", "/plaintext", HELLO,
              headers=tuple(f"X-Field-{n}: {'value-' * 5}{n}" for n in range(50))),
    _make_row("fresh", "A new connection each time", "/plaintext", HELLO, 16,
              headers=("Connection: close",)),
    _make_row("wait", "A wait of 1 ms, as a coroutine", "/wait?ms=1", b"done"),
    _make_row("wait-pair", "A wait of 1 ms, as a pair", "/wait-pair?ms=1", b"done",
              peers_path="/wait?ms=1"),
    _make_row("block", "A wait of 1 ms, blocking", "/block?ms=1", b"done", 16, peers=MANAGED),
    _make_echo_row("echo-100b", "100 B", 100, 64),
    _make_echo_row("echo-100kb", "100 KB", 100 * KB, 16),
    _make_echo_row("echo-10mb", "10 MB", 10 * MB, 2),
    _make_response_row("reply-100b", "100 B", 100, 64),
    _make_response_row("reply-100kb", "100 KB", 100 * KB, 16),
    _make_response_row("reply-10mb", "10 MB", 10 * MB, 2),
    _make_row("pipe-10mb", "An upstream's response of 10 MB, piped", f"/pipe?path=/bytes/{10 * MB}",
              b"x" * (10 * MB), 2),
    _make_fanout_row(1, 64),
    _make_fanout_row(30, 16),
    _make_fanout_row(500, 2),
    _make_json("json-1kb", "1 KB", 8, 64),
    _make_json("json-1mb", "1 MB", 8000, 2),
    _make_xml("xml-1kb", "1 KB", 10, 64),
    _make_xml("xml-1mb", "1 MB", 9000, 2),
    _make_row("bind", "A form bound to a model", "/bind",
              {"name": "Zoë Ng", "age": 41, "member": True},
              headers=FORM, body=b"name=Zo%C3%AB+Ng&age=41&member=true"),
    _make_row("upload", "An upload of 5 MB", "/inspect", {"files": [["photo", "a.jpg", 5 * MB]]}, 4,
              headers=("Content-Type: multipart/form-data; boundary=edge",),
              body=_make_upload_row(5 * MB),
              peers=MANAGED),
    _make_row("table-10", "A view of 10 rows", "/table?rows=10", build_table(10), peers=MANAGED),
    _make_row("table-10k", "A view of 10,000 rows", "/table?rows=10000", build_table(10_000), 4,
              peers=MANAGED),
    _make_row("gzip", "A view of 1,000 rows, with gzip", "/gzip/table?rows=1000", build_table(1000),
              8,
              headers=("Accept-Encoding: gzip",), peers=MANAGED),
    _make_row("redis", "A Redis command", "/redis", b"hello", peers=("nginx",)),
    _make_row("page", "A page with three parallel tasks", "/page?mode=parallel&ms=0",
              (b"<title>Three tasks</title>", b"item-1", b"item-2", b"item-3"), peers=MANAGED),
    _make_row("doubles", "10,000 doubles as JSON", "/doubles?n=10000",
              json.dumps([n / 7 if n % 7 else n // 7 for n in range(1, 10_001)],
                         separators=(",", ":")).encode(), 4, peers=MANAGED),
    _make_row("soap", "A SOAP call", "/soap-total", {"count": 3, "total": 897}, peers=MANAGED),
    replace(_make_row("session", "A session, read and written", "/visits", b"2", peers=MANAGED),
            returns_cookie=True),
    _make_row("disk-read", "A file of 1 KB, read", "/disk/note", setups.NOTE, peers=MANAGED),
    _make_row("disk-write", "A file of 1 KB, written durably", "/disk/copy", b"done", 8,
              body=setups.NOTE, peers=("go",)),  # .NET cannot fsync a directory
    build_query("rows-10k", "A result of 10,000 rows as JSON, µs", "/rows?n=10000", ALL_WORLDS,
                Beat(1), 4),
    build_query("sqlite", "A row from SQLite, µs", "/db", WORLD, Beat(1), setup=setups.SQLITE),
    build_query("sqlite-10k", "10,000 rows from SQLite as JSON, µs", "/rows?n=10000", ALL_WORLDS,
                Beat(1), 4, setups.SQLITE),
    _make_row("two-loops", "`/fanout` of 3 on two loops", "/fanout?n=3&ms=0", SUMMARY,
              peers=(*MANAGED, "nginx"), setup=setups.TWO_LOOPS),
]
