"""Files that appear whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """A file that gets its name when the block ends well, and is removed otherwise."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not a regular file; give the name of a file to write")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or replace it with --force")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist; make it first")
    partial = target.with_name(f".plait-{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        # Another program may have taken the name meanwhile.
        target.touch(exist_ok=overwrite)
        partial.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, f"could not write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
