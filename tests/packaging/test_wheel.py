import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.server import Server, ok

ROOT = Path(__file__).parents[2]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def build_wheel(folder):
    """From a copy, as a build leaves files beside its source, and reuses those of an earlier build."""
    shutil.copytree(ROOT / "app", folder / "app", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    pip("wheel", "--no-deps", "--wheel-dir", folder, folder)
    return next(folder.glob("*.whl"))


def install(wheel, home):
    """Into a new environment that borrows this one's packages. Returns its `betahat` command."""
    venv.create(home, symlinks=True)
    pip("--python", home / "bin" / "python", "install", "--no-deps", "--no-index", "--no-compile", wheel)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    # Python reads no .pth file in a folder that is added this way, so the editable install stays unseen.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    # numba knows a kernel by its source, so those that are compiled already save the first fit its wait.
    kernels = Path("regression", "__pycache__")
    (packages / "betahat" / kernels).mkdir()
    for file in (ROOT / "app" / kernels).glob("*.nb[ci]"):
        shutil.copy(file, packages / "betahat" / kernels)
    return home / "bin" / "betahat"


def test_the_wheel_is_whole_and_serves_beside_another_app_package(tmp_path):
    source, project = tmp_path / "source", tmp_path / "project"
    wheel = build_wheel(source)
    files = (path.relative_to(source / "app") for path in (source / "app").rglob("*") if path.is_file())
    with ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"betahat/{file.as_posix()}" for file in files}

    (project / "app").mkdir(parents=True)
    (project / "app" / "__init__.py").write_text("raise SystemExit('betahat imported a foreign app')")
    # The script takes the place of the command that follows it.
    script = 'cd "$0" && PYTHONPATH=. exec "$1" serve'
    prefix = ("sh", "-c", script, project, install(wheel, tmp_path / "environment"))
    with Server(tmp_path / "data", prefix=prefix) as server:
        card = server.fit({"X": [[0], [1], [2]], "y": [1, 3, 5]})
        assert server.predict(card, {"X": [[10]]})["predictions"] == pytest.approx([21])
        assert ok(server.get("/openapi.json"))["info"]["version"] in wheel.name
