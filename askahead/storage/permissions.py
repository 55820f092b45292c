"""Creates folders and files that other users of the machine cannot read, whatever the umask.

Only the top of a store is closed. Whatever is made inside is as open as its folder, so a store
that its owner opened up stays open. Nothing that exists is ever changed.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path


def make_folder(path: Path, top: Path) -> None:
    """Create a folder and its missing parents. `top` and those above it are made closed."""
    if path.is_dir():
        return
    make_folder(path.parent, top)
    with suppress(FileExistsError):
        _create(path, path.parent, is_folder=True, inherits=top in path.parents)


def make_folder_like(path: Path, sibling: Path) -> None:
    """Create a folder that is as open as an existing one."""
    with suppress(FileExistsError):
        _create(path, sibling, is_folder=True, inherits=True)


def make_file(path: Path, *, inherits: bool) -> int:
    """Create an empty file if there is none, and return its permissions.

    It is closed to others, or else it `inherits` the permissions of its folder.
    """
    with suppress(FileExistsError):
        _create(path, path.parent, is_folder=False, inherits=inherits)
    return stat.S_IMODE(path.stat().st_mode)


def is_open_to_all(path: Path) -> bool:
    """Whether every user of the machine may read this file, or enter this folder."""
    return path.exists() and bool(path.stat().st_mode & (stat.S_IROTH | stat.S_IXOTH))


def _create(path: Path, model: Path, *, is_folder: bool, inherits: bool) -> None:
    like, possible = model.stat(), 0o777 if is_folder else 0o666
    mode = (like.st_mode | 0o700 if inherits else 0o700) & possible
    if is_folder:
        path.mkdir(mode)
    else:
        path.touch(mode, exist_ok=False)
    with suppress(OSError):  # some mounted file systems have no permissions
        if _is_shared_with_group(like.st_mode):
            path.chmod(path.stat().st_mode | like.st_mode & stat.S_IRWXG & possible)
        if inherits and os.geteuid() == 0:  # or a command under sudo would lock the owner out
            os.chown(path, like.st_uid, like.st_gid)


def _is_shared_with_group(mode: int) -> bool:
    """The usual umasks give neither the setgid bit, nor a folder that only its group may write."""
    return bool(mode & stat.S_ISGID) or mode & (stat.S_IWGRP | stat.S_IRWXO) == stat.S_IWGRP
