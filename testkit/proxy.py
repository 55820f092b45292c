"""A real reverse proxy on loopback."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from testkit.programs import free_port, installed, listening

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        client_max_body_size 50m;
        location {prefix} {{
            proxy_pass {upstream}/;
            proxy_set_header Host $http_host;
        }}
    }}
}}
"""


@contextmanager
def behind_nginx(url, prefix):
    """Gives the address at which nginx serves `url` under a path prefix, such as `/bots/`."""
    port, program = free_port(), installed("/usr/sbin/nginx")
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "nginx.conf")
        config.write_text(_CONFIG.format(port=port, prefix=prefix, upstream=str(url).rstrip("/")))
        with listening(port, program, "-p", folder, "-c", config, "-e", "stderr"):
            yield f"http://127.0.0.1:{port}{prefix}"
