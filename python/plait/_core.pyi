from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from types import TracebackType
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer

from plait._op import Op

class _DLPackArray(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

class _MpiCommunicator(Protocol):
    def py2f(self) -> int: ...

_Array: TypeAlias = NDArray[Any] | np.generic | _DLPackArray | Buffer
_Parts: TypeAlias = _Array | Sequence[_Array]
_Counts: TypeAlias = Sequence[int] | NDArray[np.integer[Any]] | None
_Timeout: TypeAlias = float | timedelta | None
_ArrayT = TypeVar("_ArrayT", bound=_Array)
_Result_co = TypeVar("_Result_co", covariant=True)

__version__: str
ANY_SOURCE: int

def about() -> list[tuple[str, str]]: ...
def shared_bytes(size: int) -> NDArray[np.uint8]: ...
def is_shared(x: _Array) -> bool: ...
def max_compressed_bytes(x: _Array, dtype_name: str) -> int: ...
def compress_into(
    x: _Array,
    dtype_name: str,
    out: _Array,
    bound: float,
    is_relative: bool,
    level: str,
    threads: int,
    cuda_stream: int,
) -> int: ...
def finite_range(x: _Array) -> tuple[float, float]: ...
def absolute_bound(rel_error: float, least: float, greatest: float) -> float: ...

class Compressed:
    def __init__(self, blob: _Array, threads: int, cuda_stream: int) -> None: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> bytes: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def max_error(self) -> float: ...
    @property
    def level(self) -> str: ...
    def read(self, first: int, out: _Array) -> None: ...

class Traffic:
    @property
    def host_read(self) -> int: ...
    @property
    def host_written(self) -> int: ...
    @property
    def engine_sent(self) -> int: ...
    @property
    def engine_received(self) -> int: ...

class Work(Generic[_Result_co]):
    def wait(self, timeout: _Timeout = None) -> _Result_co: ...
    def done(self) -> bool: ...
    def exception(self) -> BaseException | None: ...

class Communicator:
    def __init__(
        self, mpi: _MpiCommunicator | None = None, *, timeout: _Timeout = None
    ) -> None: ...
    @staticmethod
    def from_environment(timeout: _Timeout = None) -> Communicator: ...
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def hosts(self) -> list[int]: ...
    @property
    def engine(self) -> str: ...
    @property
    def timeout(self) -> float: ...
    @timeout.setter
    def timeout(self, value: float | timedelta) -> None: ...
    @property
    def failure(self) -> BaseException | None: ...
    @property
    def traffic(self) -> Traffic: ...
    @property
    def staging_bytes(self) -> int: ...
    def split(self, color: int | None, key: int = 0) -> Communicator | None: ...
    def abort(self, reason: str = "") -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None: ...
    def barrier(self, *, timeout: _Timeout = None) -> None: ...
    def ibarrier(self, *, timeout: _Timeout = None) -> Work[None]: ...
    @overload
    def allreduce(
        self,
        x: _ArrayT,
        op: Op | str = "sum",
        *,
        out: None = None,
        factor: float | None = None,
        residual: _Array | None = None,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> _ArrayT: ...
    @overload
    def allreduce(
        self,
        x: _Array,
        op: Op | str = "sum",
        *,
        out: _ArrayT,
        factor: float | None = None,
        residual: _Array | None = None,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> _ArrayT: ...
    @overload
    def iallreduce(
        self,
        x: _ArrayT,
        op: Op | str = "sum",
        *,
        out: None = None,
        factor: float | None = None,
        residual: _Array | None = None,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> Work[_ArrayT]: ...
    @overload
    def iallreduce(
        self,
        x: _Array,
        op: Op | str = "sum",
        *,
        out: _ArrayT,
        factor: float | None = None,
        residual: _Array | None = None,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> Work[_ArrayT]: ...
    def reduce(
        self,
        x: _Array,
        root: int = 0,
        op: Op | str = "sum",
        *,
        out: _Array | None = None,
        factor: float | None = None,
        timeout: _Timeout = None,
    ) -> Any: ...
    def ireduce(
        self,
        x: _Array,
        root: int = 0,
        op: Op | str = "sum",
        *,
        out: _Array | None = None,
        factor: float | None = None,
        timeout: _Timeout = None,
    ) -> Work[Any]: ...
    def broadcast(
        self,
        x: _ArrayT,
        root: int = 0,
        *,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> _ArrayT: ...
    def ibroadcast(
        self,
        x: _ArrayT,
        root: int = 0,
        *,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> Work[_ArrayT]: ...
    def allgather(
        self,
        x: _Array,
        *,
        out: _Parts | None = None,
        counts: _Counts = None,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> Any: ...
    def iallgather(
        self,
        x: _Array,
        *,
        out: _Parts | None = None,
        counts: _Counts = None,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> Work[Any]: ...
    def gather(
        self,
        x: _Array,
        root: int = 0,
        *,
        out: _Parts | None = None,
        counts: _Counts = None,
        timeout: _Timeout = None,
    ) -> Any: ...
    def igather(
        self,
        x: _Array,
        root: int = 0,
        *,
        out: _Parts | None = None,
        counts: _Counts = None,
        timeout: _Timeout = None,
    ) -> Work[Any]: ...
    def scatter(
        self,
        x: _Parts | None,
        root: int = 0,
        *,
        out: _Array | None = None,
        counts: _Counts = None,
        timeout: _Timeout = None,
    ) -> Any: ...
    def iscatter(
        self,
        x: _Parts | None,
        root: int = 0,
        *,
        out: _Array | None = None,
        counts: _Counts = None,
        timeout: _Timeout = None,
    ) -> Work[Any]: ...
    def reduce_scatter(
        self,
        x: _Parts,
        op: Op | str = "sum",
        *,
        out: _Array | None = None,
        counts: _Counts = None,
        factor: float | None = None,
        timeout: _Timeout = None,
    ) -> Any: ...
    def ireduce_scatter(
        self,
        x: _Parts,
        op: Op | str = "sum",
        *,
        out: _Array | None = None,
        counts: _Counts = None,
        factor: float | None = None,
        timeout: _Timeout = None,
    ) -> Work[Any]: ...
    def alltoall(
        self,
        x: _Parts,
        *,
        out: _Parts | None = None,
        counts: _Counts = None,
        out_counts: _Counts = None,
        timeout: _Timeout = None,
    ) -> Any: ...
    def ialltoall(
        self,
        x: _Parts,
        *,
        out: _Parts | None = None,
        counts: _Counts = None,
        out_counts: _Counts = None,
        timeout: _Timeout = None,
    ) -> Work[Any]: ...
    def send(
        self,
        x: _Array,
        destination: int,
        tag: int = 0,
        *,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
        timeout: _Timeout = None,
    ) -> None: ...
    def isend(
        self,
        x: _Array,
        destination: int,
        tag: int = 0,
        *,
        max_error: float | None = None,
        rel_error: float | None = None,
        level: str | None = None,
    ) -> Work[None]: ...
    def recv(
        self, out: _Array, source: int = -1, tag: int = 0, *, timeout: _Timeout = None
    ) -> int: ...
    def irecv(self, out: _Array, source: int = -1, tag: int = 0) -> Work[int]: ...

def resolve_configuration(config: Callable[[], str | bytes]) -> bytes: ...
def threads() -> int: ...
def set_threads(count: int) -> None: ...
def set_seed(seed: int) -> None: ...

class Model:
    def __init__(
        self,
        config: Callable[[], str | bytes],
        name: str,
        comm: Communicator | None,
        cuda_index: int,
    ) -> None: ...
    def train(self, inputs: Any, labels: Any, extra: Any = None) -> float: ...
    def validate(self, inputs: Any, labels: Any, extra: Any = None) -> float: ...
    def infer(self, inputs: Any, out: Any = None) -> Any: ...
    def input_gradients(self, inputs: Any, weights: Any = None) -> Any: ...
    def weights(self) -> dict[str, NDArray[Any]]: ...
    def set_weights(self, weights: Mapping[str, Any]) -> None: ...
    @property
    def learning_rate(self) -> float: ...
    @learning_rate.setter
    def learning_rate(self, rate: float) -> None: ...
    @property
    def step_train(self) -> int: ...
    @property
    def step_inference(self) -> int: ...
    def save_model(self, file: str | PathLike[str]) -> None: ...
    def load_model(self, file: str | PathLike[str]) -> None: ...
    def save_checkpoint(self, folder: str | PathLike[str]) -> None: ...
    def load_checkpoint(self, folder: str | PathLike[str]) -> None: ...
    def log(self, metric: str, step: int, value: float) -> None: ...

class Agent:
    def __init__(
        self,
        config: Callable[[], str | bytes],
        name: str,
        comm: Communicator | None,
        cuda_index: int,
    ) -> None: ...
    def store(
        self,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any = None,
        terminated: Any = False,
        truncated: Any = False,
    ) -> None: ...
    def predict(self, state: Any, explore: bool = False) -> Any: ...
    def evaluate(self, state: Any, action: Any = None) -> Any: ...
    def is_ready(self) -> bool: ...
    def train_step(self) -> tuple[float, float]: ...
    def steps_per_epoch(self) -> int: ...
    def end_episodes(self) -> None: ...
    def reset_rollout(self) -> None: ...
    def last_batch(self) -> dict[str, NDArray[Any]]: ...
    @property
    def is_on_policy(self) -> bool: ...
    @property
    def is_discrete(self) -> bool: ...
    @property
    def step_train(self) -> int: ...
    def weights(self) -> dict[str, NDArray[Any]]: ...
    def set_weights(self, weights: Mapping[str, Any]) -> None: ...
    def load_model(self, folder: str | PathLike[str]) -> None: ...
    def save_checkpoint(self, folder: str | PathLike[str]) -> None: ...
    def load_checkpoint(self, folder: str | PathLike[str]) -> None: ...
    def log(self, metric: str, step: int, value: float) -> None: ...
