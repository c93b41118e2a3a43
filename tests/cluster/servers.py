"""A real nats-server and a real PostgreSQL on loopback, which can be killed and started again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from tests.support.waiting import PATIENCE


@cache
def program(name):
    script = Path(__file__).with_name("install_servers.sh")
    return Path(subprocess.check_output(["bash", script], text=True).strip(), name).resolve()


def reserve_port():
    """A socket that holds a free port for a server that names it, even between two of its runs."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Server:
    ready = ""
    """What its log says once it takes connections."""
    crash = signal.SIGKILL
    user = None

    def __enter__(self):
        self._holder = reserve_port()
        self.port = self._holder.getsockname()[1]
        self.folder = Path(tempfile.mkdtemp(prefix="emotone-server-"))
        self.process = None
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._holder.close()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        log, give_up = self.folder / "log", time.monotonic() + PATIENCE
        with log.open("w") as file:
            self.process = subprocess.Popen(self.command, stdout=file, stderr=file, cwd=self.folder, user=self.user)
        while self.ready not in log.read_text():
            assert self.process.poll() is None, log.read_text()
            assert time.monotonic() < give_up, log.read_text()
            time.sleep(0.02)

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                self.process.send_signal(self.crash)
            self.process.wait()

    def restart(self):
        self.kill()
        self.start()


class Nats(Server):
    ready = "Server is ready"

    def __init__(self, *options, jetstream=True):
        self._options = [*options, *(["--jetstream", "--store_dir", "."] if jetstream else [])]

    @property
    def url(self):
        return f"nats://127.0.0.1:{self.port}"

    @property
    def command(self):
        return [program("nats-server"), "--addr", "127.0.0.1", "--port", str(self.port), *self._options]


class Postgres(Server):
    ready = "ready to accept connections"
    crash = signal.SIGQUIT
    """Ends all its processes at once, and leaves the next start to recover from the log."""
    user = "nobody" if os.geteuid() == 0 else None
    password = "loopback-password"

    def __init__(self, *, durable=False):
        self._fsync = "on" if durable else "off"

    @property
    def url(self):
        return f"postgresql://emotone:{self.password}@127.0.0.1:{self.port}/postgres"

    @property
    def command(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", f"fsync={self._fsync}", "lc_messages=C"]
        return [program("postgres"), "-D", "data", "-p", str(self.port), *(f"--{setting}" for setting in settings)]

    def prepare(self):
        (self.folder / "password").write_text(self.password)
        for path in (self.folder, self.folder / "password") if self.user else ():
            shutil.chown(path, self.user)
        # SCRAM would take a good part of each short test.
        options = ["--username=emotone", "--pwfile=password", "--auth=md5", "--encoding=UTF8", "--locale=C"]
        command = [program("initdb"), "--no-sync", *options, "data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)
