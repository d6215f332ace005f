"""The serializer "plait" for Zarr's format 3. Installing Plait registers it."""

import asyncio
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from zarr.abc.buffer import Buffer, NDBuffer
from zarr.abc.codec import ArrayBytesCodec

from plait._codec import Level, compress, decompress
from plait.numcodecs import Plait


@dataclass(frozen=True)
class PlaitCodec(ArrayBytesCodec):
    """Takes the bounds and the level of `plait.compress`. `rel_error` is relative to each chunk."""

    max_error: float | None = None
    level: Level = "small"
    rel_error: float | None = None

    is_fixed_size = False

    def __post_init__(self) -> None:
        self.to_dict()

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data["configuration"])

    def to_dict(self) -> dict[str, Any]:
        settings = Plait(**asdict(self)).get_config()
        return {"name": settings.pop("id"), "configuration": settings}

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: Any) -> int:
        raise NotImplementedError("the size depends on the values")

    def _compress(self, values: Any, fill_value: Any) -> Any:
        max_error, rel_error = self.max_error, self.rel_error
        if rel_error and values.dtype.kind == "f":
            # Fill values pad the chunks at an array's edge, and would widen their range.
            data = values[np.isfinite(values) & (values != fill_value)]
            least, greatest = (float(data.min()), float(data.max())) if data.size else (0, 0)
            max_error, rel_error = 2 * rel_error * (greatest / 2 - least / 2), None
        return compress(values, max_error, self.level, rel_error=rel_error, threads=1)

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: Any) -> Buffer:
        values = chunk_data.as_numpy_array()
        blob = await asyncio.to_thread(self._compress, values, chunk_spec.fill_value)
        buffer: Buffer = chunk_spec.prototype.buffer.from_array_like(blob)
        return buffer

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: Any) -> NDBuffer:
        dtype = chunk_spec.dtype.to_native_dtype()
        values = np.empty(chunk_spec.shape, dtype if dtype.names else dtype.newbyteorder("="))
        await asyncio.to_thread(decompress, chunk_data.as_numpy_array(), out=values, threads=1)
        buffer: NDBuffer = chunk_spec.prototype.nd_buffer.from_numpy_array(values)
        return buffer
