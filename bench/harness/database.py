"""The benchmark's own databases, and what is in them."""
import html
import runpy
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

LAUNCHER = Path(__file__).resolve().parents[2] / "tests/blackbox/postgres.py"

FORTUNES = [
    "What you are waiting for is also waiting for something.",
    "A watched socket never becomes readable.",
    "You will meet a tall, dark deadline.",
    "<script>alert(1)</script> & other markup must stay text.",
    "The reply will come just after you stop listening.",
    "待てば海路の日和あり",
    "Every queue is short to whoever is at its head.",
    "Patience is a timeout that somebody else chose.",
    "Commit today what you could roll back tomorrow.",
    "One slow neighbour teaches more than ten fast ones.",
    "Nothing is certain but retries.",
    "Measure twice, then take the median.",
]
# What a page of them shows, in order.
FORTUNES_SHOWN = tuple(html.escape(each).encode() for each in sorted(FORTUNES))

WORLDS = """
CREATE TABLE world (id integer PRIMARY KEY, randomnumber integer NOT NULL);
WITH RECURSIVE ids (id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM ids WHERE id < 10000)
INSERT INTO world SELECT id, id * 7919 % 10000 + 1 FROM ids;
"""
SCHEMA = f"""
SET client_encoding = 'UTF8';
{WORLDS}
CREATE TABLE fortune (id integer PRIMARY KEY, message varchar(2048) NOT NULL);
INSERT INTO fortune VALUES
    {", ".join(f"({id}, $${text}$$)" for id, text in enumerate(FORTUNES, 1))};
VACUUM ANALYZE;
"""


def is_installed() -> bool:
    return bool(runpy.run_path(str(LAUNCHER))["PROGRAMS"])


@contextmanager
def run_postgres() -> Iterator[str]:
    """Starts PostgreSQL on the caller's core, and yields its URL."""
    with runpy.run_path(str(LAUNCHER))["Postgres"]({"max_connections": 300}) as server:
        server.run_sql(SCHEMA)
        yield server.url


@contextmanager
def create_sqlite_file() -> Iterator[str]:
    """Creates the SQLite database, and yields its URL."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "worlds.db")
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("PRAGMA journal_mode = WAL;" + WORLDS)
        yield f"sqlite:{path}"
