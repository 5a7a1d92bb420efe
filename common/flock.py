"""Telling a disk that has no `flock`, as Lustre is often mounted."""

import errno
import fcntl
import os
from pathlib import Path

UNSUPPORTED = {errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK}


def has_flock(path: Path) -> bool:
    """Whether the disk of this file or folder has the operating system's locks."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in UNSUPPORTED
    finally:
        os.close(descriptor)
    return True
