"""The servers that can be measured, and how each is found, built and started."""
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

PEER_SOURCES = Path(__file__).resolve().parent.parent / "peers"
DEBIAN_GOPATH = Path("/usr/share/gocode")
GO_DRIVERS = ("github.com/jackc/pgx/v4", "github.com/mattn/go-sqlite3")
TITLES = {"nginx": "nginx+Lua", "go": "Go", "aspnet": "ASP.NET Core", "node": "Node.js"}
# All that the hyper and Node.js peers serve.
CORE_ROUTES = frozenset({"/plaintext", "/json", "/wait", "/burn", "/relay", "/fanout"})
# The variants of those two peers, with the value of TUNED that selects each.
POOL_VARIANTS = {"tuned pool": "1", "stock pool": "0"}


class Role(Enum):
    PROBE = auto()
    FLOOR = auto()
    PEER = auto()


@dataclass(frozen=True)
class Server:
    """One way to run a server. Those that share a `column` are variants, and the best counts."""
    column: str
    role: Role
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    variant: str = ""
    warm_seconds: float = 2
    has_drivers: bool = False  # for PostgreSQL and SQLite
    routes: frozenset[str] | None = None  # None leaves the choice to each workload's `peers`

    @property
    def name(self) -> str:
        return f"{self.column} ({self.variant})" if self.variant else self.column


class Unavailable(Exception):
    """A server cannot run here. The message says how to get it."""


def find_probe(column: str, program: Path) -> Server:
    settings = {"LOOPS": "1", "UPSTREAM_HOST": "127.0.0.1", "UPSTREAM_LIMIT": "16384",
                "ADMIN_PORT": "0"}  # diagnostics are on, at any free port, as they are by default
    return Server(column, Role.PROBE, [_require_built(program)], settings, has_drivers=True)


def find_floor(build_dir: Path) -> list[Server]:
    return [Server("floor", Role.FLOOR, [_require_built(build_dir / "floor")])]


def build_hyper(build_dir: Path) -> list[Server]:
    tool = _find_on_path("cargo", "Rust 1.85 or later, from rustup.rs or Debian's `cargo-web`")
    work = build_dir / "peers/rust"
    program = work / "target/release/peer"
    _build("rust", work, program, {"CARGO_TARGET_DIR": str(work / "target")},
           [tool, "build", "--release"])
    server = Server("hyper", Role.PEER, [str(program)], routes=CORE_ROUTES)
    return _make_variants(server, "TUNED", POOL_VARIANTS)


def build_node(build_dir: Path) -> list[Server]:
    node, npm = (_find_on_path(name, "Node.js 26, from nodejs.org or conda-forge's `nodejs`")
                 for name in ("node", "npm"))
    work = build_dir / "peers/node"
    # npm writes this file once every package is installed.
    _build("node", work, work / "source/node_modules/.package-lock.json", {},
           [npm, "ci", "--engine-strict", "--prefer-offline", "--ignore-scripts", "--no-audit",
            "--no-fund", "--no-update-notifier"])
    server = Server("node", Role.PEER, [node, str(work / "source/peer.js")], warm_seconds=10,
                    routes=CORE_ROUTES)
    return _make_variants(server, "TUNED", POOL_VARIANTS)


def find_nginx(build_dir: Path) -> list[Server]:
    return [Server("nginx", Role.PEER, [str(PEER_SOURCES / "nginx/run.sh"), "peer"])]


def build_go(build_dir: Path) -> list[Server]:
    tool = _find_on_path("go", "Go 1.26 or later, from go.dev or conda-forge's `go`")
    work = build_dir / "peers/go"
    offline = {
        "GOTOOLCHAIN": "local", "GOPROXY": "off", "GOFLAGS": "-buildvcs=false", "CGO_ENABLED": "0",
        "GOCACHE": str(work / "cache"), "GOPATH": str(work / "path"),
        # Go keeps its telemetry switch in a file, and the user's own must stay as it is.
        "XDG_CONFIG_HOME": str(work / "config"),
    }
    has_drivers = all((DEBIAN_GOPATH / "src" / each).is_dir() for each in GO_DRIVERS)
    if has_drivers:
        offline |= {"GO111MODULE": "off", "GOPATH": f"{work / 'path'}:{DEBIAN_GOPATH}",
                    "CGO_ENABLED": "1", "CC": "cc"}
    program = work / ("peer-drivers" if has_drivers else "peer")
    tags = "drivers,libsqlite3,netgo,osusergo" if has_drivers else ""
    _build("go", work, program, offline, [tool, "telemetry", "off"],
           [tool, "build", "-tags", tags, "-o", str(program), "."])
    return [Server("go", Role.PEER, [str(program)], {"GOGC": "400"}, has_drivers=has_drivers)]


def build_aspnet(build_dir: Path) -> list[Server]:
    tool = _find_on_path("dotnet",
                         "the .NET 10 SDK, from dot.net or conda-forge's `dotnet-sdk` and "
                         "`dotnet-aspnetcore`")
    work = build_dir / "peers/aspnet"
    offline = {
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
        "DOTNET_NOLOGO": "1", "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
        "DOTNET_CLI_HOME": str(work / "home"), "DOTNET_EnableDiagnostics": "0",
    }
    program = work / "out/peer.dll"
    _build("aspnet", work, program, offline,
           [tool, "publish", "-c", "Release", "--disable-build-servers", "-o", str(program.parent)])
    settings = offline | {"DOTNET_ThreadPool_UnfairSemaphoreSpinLimit": "0"}
    server = Server("aspnet", Role.PEER, [tool, str(program)], settings, warm_seconds=15)
    return _make_variants(server, "DOTNET_SYSTEM_NET_SOCKETS_INLINE_COMPLETIONS",
                          {"thread pool": "0", "inline": "1"})


PEERS: dict[str, Callable[[Path], list[Server]]] = {
    "floor": find_floor, "hyper": build_hyper, "nginx": find_nginx, "aspnet": build_aspnet,
    "go": build_go, "node": build_node,
}


def _make_variants(server: Server, variable: str, values: dict[str, str]) -> list[Server]:
    """`values` maps each variant's name to its value of the environment variable `variable`."""
    return [replace(server, variant=variant, environment=server.environment | {variable: value})
            for variant, value in values.items()]


def _require_built(program: Path) -> str:
    if not os.access(program, os.X_OK):
        raise Unavailable(f"{program} is not a program; `make` builds it")
    return str(program)


def _find_on_path(name: str, source: str) -> str:
    tool = shutil.which(name)
    if not tool:
        raise Unavailable(f"`{name}` is not on PATH; install {source}")
    return tool


def _build(name: str, work: Path, program: Path, settings: dict[str, str],
           *commands: list[str]) -> None:
    """Builds from a copy, since the tools leave files beside their sources."""
    sources = PEER_SOURCES / name
    inputs = [*sources.rglob("*"), Path(commands[0][0])]
    if program.exists() and all(p.stat().st_mtime < program.stat().st_mtime for p in inputs):
        return
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(sources, work / "source")
    log = work / "build.log"
    with log.open("w") as output:
        for command in commands:
            if subprocess.call(command, cwd=work / "source", env=os.environ | settings,
                               stdin=subprocess.DEVNULL, stdout=output, stderr=output):
                raise Unavailable(f"its build failed; see {log}")
