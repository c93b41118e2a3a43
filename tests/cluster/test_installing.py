"""`make test` where the servers are missing. Every program that would install something is a stand-in."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BARE_DEBIAN = """
id() { echo "$USER_ID"; }
command() { [ "$2" = nats-server ] && echo /bin/true; }
compgen() { [ -e initdb ] && echo "$PWD/initdb"; }
apt-get() { if [[ $* == install*postgresql ]]; then touch initdb; fi; }
source "$0"
"""


@pytest.mark.parametrize("user", [0, 1000])
def test_root_gets_postgresql_from_apt_and_others_get_the_command(tmp_path, user):
    variables = os.environ | {"TEST_SERVERS": str(tmp_path), "USER_ID": str(user)}
    command = ["bash", "-c", BARE_DEBIAN, HERE / "install_servers.sh"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert (done.returncode == 0, (tmp_path / "bin/initdb").exists()) == (user == 0, user == 0)
    assert ("sudo apt install postgresql nats-server" in done.stderr) == (user != 0)


def test_without_the_servers_all_else_still_runs(tmp_path):
    shutil.copy(HERE.parents[1] / "Makefile", tmp_path)
    (tmp_path / "tests/cluster").mkdir(parents=True)
    (tmp_path / "tests/cluster/install_servers.sh").write_text("exit 1")
    (tmp_path / ".venv-dev/bin").mkdir(parents=True)
    for name in ("pytest", "ruff", "mypy", "lint-imports"):
        (tmp_path / ".venv-dev/bin" / name).write_text(f'#!/bin/sh\necho "ran {name} $*"')
        (tmp_path / ".venv-dev/bin" / name).chmod(0o755)
    for name in ("pyproject.toml", ".venv-dev/installed"):
        (tmp_path / name).touch()
    command = ["make", "--silent", "test", "CUDA="]
    variables = {"PATH": os.environ["PATH"]}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
    assert (done.returncode, "ran pytest --ignore" in done.stdout, "ran mypy" in done.stdout) == (2, True, True)
