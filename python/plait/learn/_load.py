"""Opens a model's file in PyTorch. docs/formats/model.md describes the file."""

import io
import json
import os
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plait._errors import Error

if TYPE_CHECKING:
    import torch

_VERSION = 1


def load(path: str | os.PathLike[str]) -> "torch.nn.Module":
    """The model in a file or a checkpoint's folder, on the CPU and in evaluation mode.

    It gives what `Model.infer` gives, with the scaling of inputs and outputs. Like torch's own
    loaders, this may run code from the file, so open only files that you trust.
    """
    import torch
    from torch.jit._serialization import load as load_script  # Not public since torch 2.16.

    from plait.learn import _exported, _modules

    file = Path(path) / "model.pt" if Path(path).is_dir() else Path(path)
    stream = io.BytesIO(file.read_bytes())
    names, description = _inspect(stream, file)
    stream.seek(0)

    module: torch.nn.Module
    if any(name.startswith("models/") for name in names):
        module = _exported.Exported(torch.export.load(stream))
    elif "constants.pkl" in names:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*torch\.jit\.load")  # It is deprecated.
            module = load_script(stream, map_location="cpu")  # type: ignore[no-untyped-call]
        if network := description.get("network"):
            module = _modules.Dense(network, module.state_dict())
        elif not hasattr(module, "forward"):
            raise ValueError(f"{file} has only weights; give it to Model.load_model, and save that")
    else:
        raise ValueError(f"{file} is not from save_model or save_checkpoint, and holds no network")

    scaling = description.get("scaling", {})
    if any(scaling.values()):
        module = _modules.Scaled(module, scaling["inputs"], scaling["outputs"])
    return module.eval()


def _inspect(stream: io.BytesIO, file: Path) -> tuple[set[str], dict[str, Any]]:
    """The paths below the archive's top folder, and its plait.json if it has one."""
    try:
        with zipfile.ZipFile(stream) as archive:
            # An exported program holds another archive, which is found if the file ends early.
            if min(entry.header_offset for entry in archive.infolist()) != 0:
                raise zipfile.BadZipFile("it was cut short")
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            paths = {path.partition("/")[2]: path for path in archive.namelist()}
            path = paths.get("extra/plait.json")
            description = json.loads(archive.read(path)) if path else {}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise Error(f"{file} is damaged, or is no model: {error}", "corrupt_data") from error
    if description.get("version", _VERSION) > _VERSION:
        raise Error(
            f"{file} has version {description['version']} of its format, and this Plait reads up "
            f"to {_VERSION}; upgrade Plait",
            "corrupt_data",
        )
    return set(paths), description
