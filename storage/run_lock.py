"""One writer to a run, by an operating-system lock that dies with its process."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def _lock_path(run: Path) -> Path:
    run = run.resolve()
    return run.with_name(f".{run.name}.lock")


def acquire_run_lock(run: Path) -> BaseFileLock:
    lock = FileLock(_lock_path(run), thread_local=False)
    try:
        # Not instant, because a reader that asks for the status holds the lock for a moment.
        lock.acquire(timeout=0.5)
    except Timeout as error:
        raise BlockingIOError(
            f"{run} is being written by another process. Let it finish, or stop it first."
        ) from error
    return lock


def is_being_written(run: Path) -> bool:
    path = _lock_path(run)
    if not path.exists():
        return False
    try:
        # A second try tells a writer from another reader's glance.
        with FileLock(path, timeout=0.03, poll_interval=0.01):
            return False
    except Timeout:
        return True
    except OSError:
        return False  # A read-only copy of the folder, which nobody can be writing.
