"""Who may read an output."""

import contextlib
import os
import stat
from pathlib import Path

_ACL = "system.posix_acl_access"


def grant(new: Path, usual: int, replaced: Path, source: Path | None) -> None:
    """Gives `new` the owner and mode of the file that it replaces, or else the `usual` mode.

    Either way, it is open to no one whom its `source` shuts out.
    """
    if os.name != "posix":
        return
    mode, source = usual, source if source and source.exists() else None
    if replaced.is_file() and not replaced.is_symlink():
        old = replaced.stat()
        _try_chown(new, -1, old.st_gid)
        _try_chown(new, old.st_uid, -1)
        mode = stat.S_IMODE(old.st_mode)
        if acl := _acl(replaced):
            os.setxattr(new, _ACL, acl)
        mode &= _allowed(replaced, new)
    elif source and source.stat().st_mode & ~(source.stat().st_mode << 3) & stat.S_IRGRP:
        _try_chown(new, -1, source.stat().st_gid)  # what a group shared stays in that group
    if source:
        mode &= _allowed(source, new)
    with contextlib.suppress(PermissionError):  # FAT and some network disks have no modes
        new.chmod(mode)


def _allowed(model: Path, new: Path) -> int:
    """The mode bits that let no more people at `new` than `model` does."""
    status = model.stat()
    group, others = status.st_mode >> 3 & 7, status.st_mode & 7
    if status.st_gid != new.stat().st_gid or _acl(model) != _acl(new):
        group &= others  # these bits now speak of other people
    return ~0o077 | group << 3 | others


def _try_chown(path: Path, user: int, group: int) -> None:
    """Only root may give a file away, and only a member may give it to a group."""
    with contextlib.suppress(OSError):
        os.chown(path, user, group)


def _acl(path: Path) -> bytes | None:
    try:
        return os.getxattr(path, _ACL)
    except (OSError, AttributeError):  # it has none, or this is not Linux
        return None
