"""What a workload needs around it. The servers start anew for each setup, so that no row pays for
another's pools."""
import runpy
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from . import database
from .processes import HOST, run_listener

Settings = dict[str, str]
CERTIFICATES = Path(__file__).resolve().parents[2] / "tests/blackbox/certificates.py"
NOTE = b"0123456789" * 100  # in the sweep's DISK_DIR


@dataclass(frozen=True)
class Setup:
    # Starts the dependencies, and yields environment variables for the servers and the upstream.
    start: Callable[[], AbstractContextManager[Settings]]
    both_cores: bool = False
    needs_drivers: bool = False


def _provide_variables(**settings: str) -> Callable[[], AbstractContextManager[Settings]]:
    return lambda: nullcontext(settings)


@contextmanager
def _set_up_postgres() -> Iterator[Settings]:
    if not database.is_installed():
        sys.exit("PostgreSQL is missing; `make bench` installs what the benchmark needs")
    with database.run_postgres() as url:
        yield {"DATABASE_URL": url}


@contextmanager
def _set_up_sqlite() -> Iterator[Settings]:
    with database.create_sqlite_file() as url:
        yield {"DATABASE_URL": url}


@contextmanager
def _set_up_sweep() -> Iterator[Settings]:
    redis = ["sh", "-c", f'exec redis-server --bind {HOST} --port "$PORT" --save ""']
    with (tempfile.TemporaryDirectory() as directory,
          run_listener(redis, {}, Path(directory, "redis.log")) as (_, port)):
        Path(directory, "note").write_bytes(NOTE)
        yield {"ROUTES": "1000", "REDIS_PORT": str(port), "DISK_DIR": directory,
               "SESSION_KEY": secrets.token_hex(16)}


@contextmanager
def _set_up_tls() -> Iterator[Settings]:
    with closing(runpy.run_path(str(CERTIFICATES))["CertificateAuthority"]()) as ca:
        cert, key = ca.issue(f"IP:{HOST}")
        yield {"TLS_CERT": str(cert), "TLS_KEY": str(key), "TLS_AUTHORITY": str(ca.file)}


PLAIN = Setup(_provide_variables())
POSTGRES = Setup(_set_up_postgres, needs_drivers=True)
SQLITE = Setup(_set_up_sqlite, needs_drivers=True)
TLS = Setup(_set_up_tls)
SWEEP = Setup(_set_up_sweep)
HTTP2_UPSTREAM = Setup(_provide_variables(UPSTREAM_PROTOCOL="http2"))
TWO_LOOPS = Setup(_provide_variables(LOOPS="2"), both_cores=True)
