"""The command's Windows behaviour, on mocks of the platform and its standard streams."""

import errno
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import polars as pl
import pytest

from seqmine.analysis import advice
from seqmine.cli import main, status, terminal
from seqmine.core import shell
from seqmine.core.messages import option, with_flags
from seqmine.results.report.words import without_folders
from tests.command import SEQMINE, run
from tests.locations import EXAMPLES

pytestmark = pytest.mark.usefixtures("in_empty_folder")
SPECIAL_ARGUMENTS = [
    *("a -> b", "a&echo x", 'a"&echo x&"', "%PATH%", "!PATH!", "$(echo x)", "`echo x`", "a^b|c"),
    *(
        "\u201d;echo x;\u201c",
        "C:\\my logs\\",
        "a\nb",
        "\x1b[2J",
        "{U+0041}",
        "*",
        "it's",
        "",
        "@a",
    ),
]


class ModuleProxy:
    """A module with some attributes overridden, so that other importers still see the real ones."""

    def __init__(self, module, **overrides):
        vars(self).update(overrides, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


class NullDevice(io.TextIOWrapper):
    """Windows' NUL, which is a TTY that has no size."""

    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def mock_windows(monkeypatch):
    for module in (advice, shell, status, terminal):
        monkeypatch.setattr(module, "sys", ModuleProxy(sys, platform="win32"))
    monkeypatch.setattr(click.core, "os", ModuleProxy(os, name="nt"))
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)


def run_with_streams(monkeypatch, arguments, **streams):
    """Returns the exit status and the bytes of standard output, which starts as cp1252."""
    stdout = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    stderr = io.TextIOWrapper(io.BytesIO(), "cp1252")
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as exit_info:
        for name, stream in ({"stdout": stdout, "stderr": stderr} | streams).items():
            patch.setattr(sys, name, stream)
        patch.setattr(sys, "argv", ["seqmine", *map(str, arguments)])
        main()
    return exit_info.value.code, stdout.buffer.getvalue()


def split_windows_command(command):
    """Split `command`, and check that no shell would interpret any part of it."""
    assert command.isprintable()
    arguments = re.findall(r'"[^"]*"|[^ ]+', command)
    assert " ".join(arguments) == command
    for argument in arguments:
        assert re.fullmatch(r'[\w./:-]+|[\d.]+%|"[^"%!$`\u201c-\u201e]*(?<!\\)"', argument)
    return [argument.strip('"') for argument in arguments]


def test_stderr_may_be_the_null_device(monkeypatch):
    with NullDevice(io.FileIO(os.devnull, "w"), "cp1252") as stderr:
        arguments = ["frequent", EXAMPLES / "wspan.csv"]
        exit_code, output = run_with_streams(monkeypatch, arguments, stderr=stderr)
    assert (exit_code, output.split()[0]) == (0, b"pattern")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_stderr_may_be_closed():
    arguments = ["frequent", EXAMPLES / "wspan.csv", "--format", "csv"]
    output = subprocess.check_output(["sh", "-c", '"$@" 2>&-', "sh", *SEQMINE, *arguments])
    assert output.startswith(b"pattern,")


@pytest.mark.parametrize(("variable", "encoding"), [("", "utf-8"), ("cp1252", "cp1252")])
def test_redirected_table_is_utf8_by_default(monkeypatch, variable, encoding):
    monkeypatch.setenv("PYTHONIOENCODING", variable)
    Path("log.csv").write_text("sequence,item\n1,é\n1,日本\n", "utf-8")
    _, output = run_with_streams(monkeypatch, ["frequent", "log.csv", "--min-support", "1"])
    assert "é -> 日本".encode(encoding, "backslashreplace") in output


def test_only_file_arguments_are_expanded(monkeypatch):
    monkeypatch.setenv("NAME", "value")
    for sequence_id in (1, 2):
        Path(f"{sequence_id}.csv").write_text(
            f"sequence,item\n{sequence_id},*\n{sequence_id},$NAME"
        )
    result = run(
        "frequent", "*.csv", "--starts-with", "*", "--contains", "$NAME", "--format", "csv"
    )
    assert result.out.splitlines()[1:] == ["* -> $NAME,2,2,1.0"]


@pytest.mark.parametrize(("filename", "expected_status"), [(None, 0), ("log.csv", 2)])
def test_einval_on_a_pipe_means_that_the_reader_exited(monkeypatch, filename, expected_status):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        with pytest.raises(SystemExit) as exit_info, status.exit_status():
            raise OSError(errno.EINVAL, "Invalid argument", filename)
    assert exit_info.value.code == expected_status


@pytest.mark.parametrize("argument", [*SPECIAL_ARGUMENTS, "5%", "--top", "日本"])
def test_quoted_argument_round_trips(argument):
    words = split_windows_command(with_flags(option("label", argument)))
    assert shell.decode_arguments(words) == ["--label", argument]


def test_commands_suggested_by_info_run():
    items = ['a"&echo %PATH%&"', "$(b)"] * 3
    frame = pl.DataFrame({"sequence": [1, 1, 2, 2, 3, 3], "R&D $ item": items})
    frame.write_csv("my log.csv")
    result = run(
        "info", "my log.csv", "--item", "R&D $ item", "--table", "commands", "--format=csv"
    )
    commands = pl.read_csv(result.out.encode())["command"]
    arguments = {words[1]: words[1:] for words in map(split_windows_command, commands)}
    for name in ("frequent", "explain"):
        result = run(*arguments[name])
        assert result.status == 0
        assert '-> "$(b)"' in result.out


def test_corrected_command_runs():
    Path("my log.csv").write_text("sequence,Product $\n1,a\n1,b\n")
    error = run("frequent", "my log.csv", "--item", "Prodcut {U+0024}", "--min-support", "1").err
    command = error.partition("Try: seqmine ")[2].strip()
    assert "a -> b" in run(*split_windows_command(command)).out


@pytest.mark.parametrize(
    ("absolute_path", "typed_path", "expected"),
    [
        (r"C:\Ann Lee\private\a.csv", r"Ann Lee\private\a.csv", '--join "a.csv"'),
        (r"C:\private\$.csv", r"C:\private\$.csv", '--join "{U+0024}.csv"'),
    ],
)
def test_report_omits_quoted_directories(absolute_path, typed_path, expected):
    data = SimpleNamespace(summary=SimpleNamespace(files=[absolute_path], source="log.csv"))
    assert without_folders(with_flags(option("join", typed_path)), data) == expected
