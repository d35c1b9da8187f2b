"""A PostgreSQL cluster of our own, in a temporary folder and on a free loopback port."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg

from tests.server import free_port, wait_for


def find_programs():
    return max((path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


class Postgres:
    def __init__(self, programs):
        self.programs, self.port, self.folder = programs, free_port(), Path(tempfile.mkdtemp())
        self.options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            shutil.chown(self.folder, "postgres")
            self.options["user"] = "postgres"

    def __enter__(self):
        command = [self.programs / "initdb", "-D", "data", "-U", "betahat", "-A", "trust", "--no-sync"]
        subprocess.run(command, check=True, **self.options)
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        address = ["-h", "127.0.0.1", "-p", str(self.port)]
        self.process = subprocess.Popen(
            [self.programs / "postgres", "-D", "data", "-k", "", *address], **self.options
        )
        wait_for(lambda: not subprocess.run([self.programs / "pg_isready", "-q", *address]).returncode, 120)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def processes(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children()]

    def url(self, name):
        return f"postgresql://betahat@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)
