"""Copy a file's access permissions to the file that will replace it."""

import ctypes
import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

_POSIX_ACL_ATTRIBUTE = "system.posix_acl_access"
_DACL_SECURITY_INFORMATION = 4


def copy_permissions(source: Path, destination: Path) -> None:
    """Copy the group, access control list and mode, and the owner if this process may.

    Raises:
        PermissionError: The group cannot be set, and it determines who can read `source`.
    """
    if sys.platform == "win32":
        _copy_windows_acl(source, destination)
        return
    source_stat, acl = source.stat(), _read_posix_acl(source)
    mode = stat.S_IMODE(source_stat.st_mode)
    with suppress(OSError):  # requires membership of the group
        os.chown(destination, -1, source_stat.st_gid)
    if destination.stat().st_gid != source_stat.st_gid:
        if acl or bool(mode & stat.S_IRGRP) != bool(mode & stat.S_IROTH):
            raise PermissionError(
                errno.EPERM,
                f"you are not in its group (gid {source_stat.st_gid}), so replacing it would "
                "change who can read it. Delete it first, or choose another name",
            )
        # The new group gets only the permissions that its members had as "others".
        mode = (mode & ~stat.S_IRWXG) | ((mode & stat.S_IRWXO) << 3)
    if sys.platform == "linux":
        if acl:
            os.setxattr(destination, _POSIX_ACL_ATTRIBUTE, acl)
        elif _read_posix_acl(destination):  # inherited from the directory's default ACL
            os.removexattr(destination, _POSIX_ACL_ATTRIBUTE)
    destination.chmod(mode)
    with suppress(OSError):  # requires root
        os.chown(destination, source_stat.st_uid, -1)


def _read_posix_acl(path: Path) -> bytes | None:
    if sys.platform == "linux":
        with suppress(OSError):  # the file has no ACL, or the file system supports none
            return os.getxattr(path, _POSIX_ACL_ATTRIBUTE)
    return None


if sys.platform == "win32":

    def _copy_windows_acl(source: Path, destination: Path) -> None:
        advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)
        size = ctypes.c_ulong()
        query = (str(source), _DACL_SECURITY_INFORMATION)
        advapi32.GetFileSecurityW(*query, None, 0, ctypes.byref(size))
        if not size.value:  # the file system has no ACLs
            return
        descriptor = ctypes.create_string_buffer(size.value)
        if not advapi32.GetFileSecurityW(*query, descriptor, size, ctypes.byref(size)):
            raise ctypes.WinError(ctypes.get_last_error())
        # This requires WRITE_DAC. A share that withholds it imposes the directory's ACL on files.
        advapi32.SetFileSecurityW(str(destination), _DACL_SECURITY_INFORMATION, descriptor)
