"""Four real manuals from Debian, served by nginx on loopback. The benchmarks use them too."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.cli import wait_until
from tests.support.server import free_port

MANUALS = {
    "postgresql": ("postgresql-doc-15", "/usr/share/doc/postgresql-doc-15/html"),
    "python": ("python3.11-doc", "/usr/share/doc/python3.11/html"),
    "sqlite": ("sqlite3-doc", "/usr/share/doc/sqlite3"),
    "jdk": ("openjdk-17-doc", "/usr/share/doc/openjdk-17-jre-headless/api"),
}

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    include /etc/nginx/mime.types;
    default_type application/octet-stream;
    log_format config '$status $request_uri';
    access_log access.log config;
    log_format size '$bytes_sent';
    access_log bytes.log size;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    sendfile on;
    server {{ listen 127.0.0.1:{port}; root {root}; location = /robots.txt {{ return 404; }} }}
}}
"""


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(root, program="nginx"):
    """Serve a folder. Gives its URL, and a log with the status and path of each request."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(_CONFIG.format(port=port, root=root))
        command = [program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        with subprocess.Popen(command) as server:
            try:
                wait_until(lambda: is_listening(port))
                yield f"http://127.0.0.1:{port}", Path(folder, "access.log")
            finally:
                server.terminate()
