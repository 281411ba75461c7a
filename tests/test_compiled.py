"""The compile cache: shared between processes, optional, and never stale."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.locations import ROOT

SCRIPT = """
import sys
from seqmine.probe import answer
print(answer(), int("numba" not in sys.modules))
"""


@pytest.fixture
def install(tmp_path):
    """A package with one kernel, whose step comes from another file."""
    package = tmp_path / "seqmine"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copytree(ROOT / "src/seqmine/core/compiled", package / "core/compiled")
    (package / "step.py").write_text(
        "from seqmine.core.compiled import inlined\n@inlined\ndef step():\n    return 1\n"
    )
    (package / "probe.py").write_text(
        "from seqmine.core.compiled import kernel\nfrom seqmine.step import step\n"
        "@kernel\ndef answer():\n    return step()\n"
    )
    return package


def start(install, cache, before=""):
    environment = os.environ | {"SEQMINE_CACHE_DIR": str(cache)}
    command = [sys.executable, "-B", "-c", before + SCRIPT]
    return subprocess.Popen(command, cwd=install.parent, env=environment, stdout=subprocess.PIPE)


def answer_and_hits(process):
    return tuple(map(int, process.communicate()[0].split()))


def test_processes_share_the_cache_and_an_upgrade_renews_it(install, tmp_path):
    cache, files = tmp_path / "cache", set(install.rglob("*"))
    together = [start(install, cache) for _ in range(3)]
    assert [answer_and_hits(process)[0] for process in together] == [1, 1, 1]
    assert answer_and_hits(start(install, cache)) == (1, 1)
    step = install / "step.py"
    step.write_text(step.read_text().replace("1", "2"))
    assert answer_and_hits(start(install, cache)) == (2, 0)
    assert set(install.rglob("*")) == files


@pytest.mark.parametrize(
    ("definition", "expression"),
    [
        ("VALUE = 1", "VALUE"),
        ("VALUES = (0, (1, 0))", "VALUES[1][0]"),
        ("import numpy as np; VALUES = np.array([0, 1])", "VALUES[True + 0]"),
        ("import enum; Code = enum.IntEnum('Code', {'A': 1})", "Code.A.value"),
        ("@inlined\ndef get_value(value=1):\n    return value", "get_value()"),
    ],
)
def test_changing_a_referenced_value_recompiles(install, tmp_path, definition, expression):
    for value in (1, 2):
        (install / "step.py").write_text(
            f"from seqmine.core.compiled import inlined\n{definition.replace('1', str(value))}\n"
            f"@inlined\ndef step():\n    return {expression}\n"
        )
        assert answer_and_hits(start(install, tmp_path / "cache")) == (value, 0)


def test_thread_count_and_unrelated_edits_do_not_recompile(install, tmp_path):
    cache = tmp_path / "cache"
    assert answer_and_hits(start(install, cache)) == (1, 0)
    step = install / "step.py"
    step.write_text(f"UNUSED = 5\n{step.read_text()}")
    set_thread_count = "import os; os.environ['NUMBA_NUM_THREADS'] = '1'"
    assert answer_and_hits(start(install, cache, set_thread_count)) == (1, 1)


def test_only_long_unused_kernels_are_evicted(install, tmp_path):
    cache, other_install = tmp_path / "cache", tmp_path / "other" / "seqmine"
    shutil.copytree(install, other_install)
    (other_install / "step.py").write_text((install / "step.py").read_text().replace("1", "2"))
    assert answer_and_hits(start(other_install, cache)) == (2, 0)
    other_install.parent.rename(tmp_path / "unmounted")
    old_paths = [cache / "seqmine-kernels" / name for name in ("old.kernel", "notes.txt")]
    for path in old_paths:
        path.touch()
        os.utime(path, (0, 0))
    assert answer_and_hits(start(install, cache)) == (1, 0)
    assert [path.exists() for path in old_paths] == [False, True]
    assert answer_and_hits(start(tmp_path / "unmounted" / "seqmine", cache)) == (2, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")
def test_a_kernel_that_another_user_could_have_written_is_not_loaded(install, tmp_path):
    cache = tmp_path / "cache"
    assert answer_and_hits(start(install, cache)) == (1, 0)
    (path,) = cache.rglob("*.kernel")
    path.chmod(0o666)
    assert answer_and_hits(start(install, cache)) == (1, 0)
    assert answer_and_hits(start(install, cache)) == (1, 1)
    if os.geteuid() == 0:
        os.chown(path, 12345, 12345)
    change_user = "import os; os.geteuid = lambda: 54321"
    assert answer_and_hits(start(install, cache, change_user)) == (1, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot limit a file's size")
def test_a_full_disk_or_a_damaged_file_only_costs_a_recompile(install, tmp_path):
    cache = tmp_path / "cache"
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))"
    assert answer_and_hits(start(install, cache, full)) == (1, 0)
    assert answer_and_hits(start(install, cache)) == (1, 0)
    (path,) = cache.rglob("*.kernel")
    path.write_bytes(path.read_bytes()[:300])
    assert answer_and_hits(start(install, cache)) == (1, 0)
    assert answer_and_hits(start(install, cache)) == (1, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs the POSIX user database")
def test_it_runs_with_no_home_directory(install):
    remove_home = (
        "import os, pwd; pwd.getpwuid = {}.__getitem__\n"
        "for name in ('HOME', 'XDG_CACHE_HOME', 'NUMBA_CACHE_DIR'): os.environ.pop(name, None)"
    )
    assert answer_and_hits(start(install, "", remove_home)) == (1, 0)
    assert [path.name for path in install.parent.iterdir()] == ["seqmine"]


def test_it_runs_with_no_cache(install):
    assert answer_and_hits(start(install, install / "step.py" / "not a folder")) == (1, 0)


def test_every_worked_example_runs_as_plain_python():
    examples = "tests/cli/test_answers.py::test_worked_example"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", examples]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
