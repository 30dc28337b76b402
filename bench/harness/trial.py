"""What each open-loop case is given: a server to start, and clients to send to it."""
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from . import responses
from .launch import Launcher, RunningServer
from .openloop import Clients, Phase
from .servers import Server

WARM_RATE = 200
# The bound on a load that its case stops when it is done.
UNTIL_STOPPED = 60
# A load runs for this long before and after the event that it watches.
MARGIN_SECONDS = 0.5


@dataclass(frozen=True)
class Trial:
    launcher: Launcher
    server: Server
    clients: Clients
    seconds: float

    @contextmanager
    def start(self, path: str, **settings: str) -> Iterator[RunningServer]:
        """A new server, so that it has no backlog from another case, warmed on `path`."""
        server = replace(self.server, environment=self.server.environment | settings)
        with self.launcher.start(server) as running:
            responses.get(running.port, path)
            self.clients.run(running.port, path, Phase(WARM_RATE, server.warm_seconds / 15))
            yield running
