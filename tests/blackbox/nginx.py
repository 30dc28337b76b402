"""A real nginx on loopback, serving JSON files with gzip, by default over HTTPS."""
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import wait_until

PROGRAM = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    log_format facts '$uri $connection $sent_http_content_encoding';
    access_log access.log facts;
    default_type application/json;
    log_not_found off;
    gzip on;
    gzip_types application/json;
    gzip_min_length 1;
    server {{
        listen 127.0.0.1:{port} {listen} reuseport;
        ssl_certificate {certificate};
        ssl_certificate_key {key};
        root files;
        {directives}
    }}
}}
"""


class Nginx:
    """Serves `files`, which maps a path to its text."""

    def __init__(self, files, certificate, key, listen="ssl", directives=""):
        self._temporary = tempfile.TemporaryDirectory()
        self._directory = Path(self._temporary.name)
        for path, text in files.items():
            file = self._directory / "files" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        with socket.socket() as reservation:  # reserves the port until nginx binds it
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            reservation.bind(("127.0.0.1", 0))
            self.port = reservation.getsockname()[1]
            config = self._directory / "nginx.conf"
            config.write_text(CONFIG.format(port=self.port, certificate=certificate, key=key,
                                            listen=listen, directives=directives))
            self._process = subprocess.Popen(
                [PROGRAM, "-p", self._directory, "-c", config, "-e", "stderr"])
            try:
                wait_until(self._has_started, "nginx to start")
            except BaseException:
                self.close()
                raise

    def _has_started(self):
        assert self._process.poll() is None, "nginx has ended"
        return (self._directory / "nginx.pid").exists()  # written once it listens

    def read_access_log(self):
        """Returns the path, connection number and content coding of each response so far."""
        return [line.split() for line in (self._directory / "access.log").read_text().splitlines()]

    def close(self):
        self._process.kill()
        self._process.wait()
        self._temporary.cleanup()
