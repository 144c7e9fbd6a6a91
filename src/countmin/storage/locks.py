"""One writer for a folder, also among the hosts that share it."""

import contextlib
import fcntl
import os


def lock_folder(folder: str | os.PathLike[str], file_name: str, *, wait: bool = False) -> list[int]:
    """Keep other writers out until the descriptors that this returns are closed, or the process ends.

    NFS shares a lock between hosts only if it is on a file that is open for writing. The folder is locked too, because
    release 0.3 looks for nothing else. Without `wait`, a lock that another holds raises BlockingIOError.
    """
    descriptors = []
    with contextlib.ExitStack() as unless_locked:
        for path, mode in ((folder, os.O_RDONLY), (os.path.join(folder, file_name), os.O_RDWR | os.O_CREAT)):
            descriptors.append(descriptor := os.open(path, mode, 0o666))
            unless_locked.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        unless_locked.pop_all()
    return descriptors
