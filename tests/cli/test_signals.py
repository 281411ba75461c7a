"""Signals during start-up and during a write."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import seqmine
from tests.locations import EXAMPLES

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
LOG_PATH = EXAMPLES / "wspan.csv"


def run_script(script, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(script), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("module_name", ["click", "numpy", "polars", "seqmine.io.convert"])
def test_ctrl_c_during_an_import_exits_with_130(tmp_path, module_name):
    script = f"""
        import signal, sys

        class InterruptingFinder:
            def find_spec(self, name, *_):
                if name == {module_name!r}:
                    try:
                        signal.raise_signal(signal.SIGINT)
                    except KeyboardInterrupt:  # as C extensions do
                        raise ImportError("initialization failed") from None

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.meta_path.insert(0, InterruptingFinder())
        import seqmine.__main__
    """
    result = run_script(script, "convert", LOG_PATH, tmp_path / "log.csv")
    assert (result.returncode, result.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize(
    ("signal_name", "suffix"), [("SIGTERM", "csv"), ("SIGHUP", "spmf"), ("SIGTERM", "xlsx")]
)
def test_termination_during_a_write_leaves_only_the_old_file(tmp_path, signal_name, suffix):
    script = f"""
        import os, signal, sys, seqmine
        from seqmine.io import convert
        from seqmine.io.formats import excel_writer

        def terminate(*_):
            signal.raise_signal(signal.{signal_name})

        signal.signal(signal.{signal_name}, signal.SIG_DFL)
        excel_writer._write_cell = convert.write_spmf = os.fsync = terminate
        seqmine.convert(*sys.argv[1:])
    """
    output_path = tmp_path / f"log.{suffix}"
    output_path.write_text("old")
    result = run_script(script, LOG_PATH, output_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (result.returncode, result.stderr) == (-signal.Signals[signal_name], "")
    assert list(tmp_path.iterdir()) == [output_path]
    assert output_path.read_text() == "old"


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_write_leaves_the_applications_handler_installed(tmp_path, handler):
    original_handler = signal.signal(signal.SIGTERM, handler)
    try:
        seqmine.convert([["a"]], tmp_path / "log.csv")
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, original_handler)


def test_a_write_succeeds_outside_the_main_thread(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(seqmine.convert, [["a"]], tmp_path / "log.csv").result()
    assert (tmp_path / "log.csv").read_text() == "sequence,time,item\n1,1,a\n"
