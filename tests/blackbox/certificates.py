"""A certificate authority that lasts for one test run."""
import ssl
import subprocess
import tempfile
from pathlib import Path

# `openssl ca` is the one command that takes dates in every version.
CONFIG = """
[req]
distinguished_name = subject
[subject]
[ca]
default_ca = authority
[authority]
database = index
serial = serial
new_certs_dir = .
certificate = ca.pem
private_key = ca.key
default_md = sha256
copy_extensions = copy
policy = policy
[policy]
commonName = supplied
"""
NEW_KEY = "req -config config -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


class CertificateAuthority:
    """`file` is the CA certificate, for a client to trust."""

    def __init__(self):
        self._temporary = tempfile.TemporaryDirectory()
        self._directory = Path(self._temporary.name)
        self._issued = 0
        self.file = self._directory / "ca.pem"
        for name, text in {"config": CONFIG, "index": "", "serial": "01"}.items():
            (self._directory / name).write_text(text)
        self._run_openssl(
            f"{NEW_KEY} -x509 -subj /CN={self._directory.name} -keyout ca.key -out ca.pem "
            "-addext basicConstraints=critical,CA:true")

    def _run_openssl(self, arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=self._directory, check=True,
                       capture_output=True)

    def issue(self, names, expired=False, common_name=None):
        """Returns the certificate and key paths for `names`, such as "DNS:a.test,IP:127.0.0.1"."""
        self._issued += 1
        stem = f"server{self._issued}"
        end = "-enddate 20210101000000Z" if expired else "-days 2"
        self._run_openssl(f"{NEW_KEY} -subj /CN={common_name or stem} "
                          f"-addext subjectAltName={names} -keyout {stem}.key -out request")
        self._run_openssl(f"ca -config config -batch -notext -startdate 20200101000000Z {end} "
                          f"-in request -out {stem}.pem")
        return self._directory / f"{stem}.pem", self._directory / f"{stem}.key"

    def create_cert_directory(self):
        """Returns a directory that holds only the CA certificate, for SSL_CERT_DIR."""
        directory = self._directory / "hashed"
        directory.mkdir()
        (directory / "ca.pem").symlink_to(self.file)
        self._run_openssl("rehash hashed")
        return directory

    def create_server_context(self, names, **options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(names, **options))
        return context

    def close(self):
        self._temporary.cleanup()
