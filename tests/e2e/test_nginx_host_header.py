"""deploy/nginx.conf exposes no replica that lacks auth, whatever Host a client sends."""

import socket
import subprocess

from support.project import REPOSITORY
from support.serving import serve_http, wait_until
from support.traffic import build_text_flow


def test_replica_without_auth_rejects_proxied_requests(project, tmp_path_factory):
    project.write({"flows/say.yaml": build_text_flow("1")})
    directory = tmp_path_factory.mktemp("nginx")
    with serve_http(project.root) as replica, socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        site = (REPOSITORY / "deploy/nginx.conf").read_text().replace(":8000;", f":{port};")
        for default_port in (8001, 8002, 8003):
            site = site.replace(f":{default_port};", f":{replica.port};")
        temp_paths = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (directory / "nginx.conf").write_text(f"pid pid; events {{}} http {{ access_log off; {temp_paths}\n{site} }}")
        listener.close()
        command = ["nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off;"]
        with subprocess.Popen(command) as nginx:
            try:
                wait_until((directory / "pid").exists, "nginx to listen")
                for host in ("localhost", "127.0.0.1", "tools.example.com"):
                    assert (
                        replica.http.get(f"http://127.0.0.1:{port}/healthz", headers={"host": host}).status_code == 421
                    )
            finally:
                nginx.terminate()
