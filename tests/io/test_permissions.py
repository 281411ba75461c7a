"""Replacing an output does not change who can read it."""

import errno
import os
import struct
import sys

import pytest

from seqmine.io.atomic import atomic_output, check_output_path
from tests.messages import refused

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX groups and ACLs")
ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


@pytest.fixture
def output_path(tmp_path):
    """An existing output whose group is not this process's primary group."""
    other_groups = {12345} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not other_groups:
        pytest.skip("needs a supplementary group")
    path = tmp_path / "output.csv"
    path.write_text("old")
    path.chmod(0o640)
    os.chown(path, 12346 if os.geteuid() == 0 else -1, min(other_groups))
    return path


@pytest.fixture
def chown_denied(output_path, monkeypatch):
    def deny(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "chown", deny)


def get_permissions(path):
    acl = os.getxattr(path, ACCESS_ACL) if ACCESS_ACL in os.listxattr(path) else None
    return path.stat().st_uid, path.stat().st_gid, path.stat().st_mode, acl


def grant_read_access(path, attribute):
    """Set an ACL under which only the owner and user 777 can read."""
    entries = [(0x01, 6, -1), (0x02, 4, 777), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, acl)
    except OSError:
        pytest.skip("the file system has no ACLs")


@pytest.mark.parametrize("acl_attribute", [None, ACCESS_ACL, DEFAULT_ACL])
def test_permissions_are_preserved_before_any_data_is_written(output_path, acl_attribute):
    if acl_attribute:
        acl_path = output_path if acl_attribute == ACCESS_ACL else output_path.parent
        grant_read_access(acl_path, acl_attribute)
    expected = get_permissions(output_path)
    with atomic_output(output_path) as temporary_path:
        assert get_permissions(temporary_path) == expected
        temporary_path.write_text("new")
    assert (output_path.read_text(), get_permissions(output_path)) == ("new", expected)


def test_output_is_rejected_if_its_readers_cannot_be_preserved(output_path, chown_denied):
    with refused("not in its group"):
        check_output_path(output_path)
    assert [path.read_text() for path in output_path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(("mode", "expected_mode"), [(0o600, 0o600), (0o664, 0o644)])
def test_a_different_group_gains_no_access(output_path, chown_denied, mode, expected_mode):
    output_path.chmod(mode)
    with atomic_output(output_path) as temporary_path:
        temporary_path.write_text("new")
    assert (output_path.read_text(), output_path.stat().st_mode & 0o777) == ("new", expected_mode)
