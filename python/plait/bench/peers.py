"""The libraries that Plait's C++ interface is compared with, and their settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from plait.bench.cases import COLLECTIVES, KIB


@dataclass(frozen=True)
class Tuning:
    name: str
    variables: Mapping[str, str] = field(default_factory=dict)
    collectives: Sequence[str] = COLLECTIVES
    crowded: bool = True  # Whether it is also tried when ranks share cores.


@dataclass(frozen=True)
class Peer:
    name: str
    title: str
    packages: Sequence[str]  # From PyPI. Without any, it is the system's own Open MPI.
    launcher: Sequence[str]  # It must not bind the ranks, which pin themselves.
    variables: Mapping[str, str]
    tunings: Sequence[Tuning]
    when_crowded: Mapping[str, str] = field(default_factory=dict)
    main: str = "mpi_main.cpp"
    libraries: Sequence[str] = ()


_ALLREDUCE = ("allreduce",)
_REDUCTIONS = ("allreduce", "reduce", "reduce_scatter")


def mca(**parameters: object) -> dict[str, str]:
    """Open MPI's parameters as variables."""
    return {f"OMPI_MCA_{name}": str(value) for name, value in parameters.items()}


def _open_mpi(
    name: str, title: str, packages: Sequence[str], btl: str, no_single_copy: dict[str, str]
) -> Peer:
    def algorithms(**choices: object) -> dict[str, str]:
        tuned = {f"coll_tuned_{key}": value for key, value in choices.items()}
        return mca(coll_tuned_use_dynamic_rules=1, **tuned)

    two_copies = no_single_copy | mca(**{f"btl_{btl}_eager_limit": 32 * KIB})
    small_segments = algorithms(
        allreduce_algorithm="segmented_ring",
        allreduce_algorithm_segmentsize=128 * KIB,
        reduce_algorithm="pipeline",
        reduce_algorithm_segmentsize=128 * KIB,
        reduce_scatter_block_algorithm="recursive_halving",
    )
    large_segments = algorithms(
        allreduce_algorithm="segmented_ring",
        allreduce_algorithm_segmentsize=512 * KIB,
        reduce_algorithm="pipeline",
        reduce_algorithm_segmentsize=512 * KIB,
        reduce_scatter_block_algorithm="butterfly",
    )
    doubling = algorithms(allreduce_algorithm="recursive_doubling")
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return Peer(
        name,
        title,
        packages,
        launcher=("mpirun", "--bind-to", "none", "--oversubscribe"),
        variables=as_root | mca(pml="ob1", btl=f"self,{btl}"),
        tunings=(
            Tuning("default"),
            Tuning("two-copies", two_copies | small_segments),
            Tuning("segments", large_segments, _REDUCTIONS),
            Tuning("doubling", two_copies | doubling, _ALLREDUCE),
        ),
        when_crowded=mca(mpi_yield_when_idle=1),
    )


def _cvars(**values: object) -> dict[str, str]:
    return {f"MPIR_CVAR_{name}": str(value) for name, value in values.items()}


_HYDRA = ("mpiexec.hydra", "-launcher", "fork")

_MPICH = Peer(
    "mpich",
    "MPICH",
    ("mpich",),
    launcher=_HYDRA,
    variables={},
    tunings=(
        Tuning("default"),
        Tuning(
            "large-cells",
            _cvars(
                CH4_CMA_ENABLE=0,
                CH4_SHM_POSIX_IQUEUE_CELL_SIZE=64 * KIB,
                CH4_PACK_BUFFER_SIZE=64 * KIB,
                BCAST_INTRANODE_BUFFER_TOTAL_SIZE=512 * KIB,
                REDUCE_INTRANODE_BUFFER_TOTAL_SIZE=512 * KIB,
            ),
        ),
        Tuning(
            "scatter-gather",
            _cvars(
                ALLREDUCE_DEVICE_COLLECTIVE=0, ALLREDUCE_INTRA_ALGORITHM="reduce_scatter_allgather"
            ),
            _ALLREDUCE,
        ),
    ),
    # Its shared-memory collectives never yield the core, so they are kept from starting.
    when_crowded=_cvars(
        POLLS_BEFORE_YIELD=1, POSIX_POLL_FREQUENCY=1, POSIX_NUM_COLLS_THRESHOLD=1 << 30
    ),
)

# Intel MPI notices by itself when ranks share cores.
_INTEL_MPI = Peer(
    "intelmpi",
    "Intel MPI",
    ("impi-rt", "impi-devel"),
    launcher=_HYDRA,
    variables={
        "I_MPI_ROOT": "{prefix}",
        "LD_LIBRARY_PATH": "{prefix}/lib",
        "I_MPI_FABRICS": "shm",
        "I_MPI_PIN": "0",
    },
    tunings=(
        Tuning("default"),
        Tuning(
            "shared-heap",
            {"I_MPI_SHM_HEAP": "1", "LD_PRELOAD": "{prefix}/lib/libmpi_shm_heap_proxy.so"},
        ),
        Tuning("doubling", {"I_MPI_ADJUST_ALLREDUCE": "1"}, _ALLREDUCE),
        Tuning("rabenseifner", {"I_MPI_ADJUST_ALLREDUCE": "2"}, _ALLREDUCE),
        Tuning("k-nary", {"I_MPI_ADJUST_ALLREDUCE": "12"}, _ALLREDUCE),
    ),
)

_ONECCL = Peer(
    "oneccl",
    "oneCCL",
    ("oneccl-devel", "intel-cmplr-lib-rt", *_INTEL_MPI.packages),
    launcher=_HYDRA,
    variables={
        **_INTEL_MPI.variables,
        "CCL_ROOT": "{prefix}",
        "CCL_ATL_TRANSPORT": "mpi",
        "CCL_KVS_IFACE": "lo",
        "CCL_WORKER_OFFLOAD": "0",  # A rank has one core, so a worker thread only costs.
    },
    tunings=[
        Tuning(algorithm, {"CCL_ALLREDUCE": algorithm}, _ALLREDUCE, crowded=False)
        for algorithm in ("direct", "nreduce", "rabenseifner")
    ],
    main="oneccl_main.cpp",
    libraries=("{prefix}/lib/ccl/cpu/lib/libccl.a", "-l:libintlc.so.5", "-lhwloc"),
)

SYSTEM_MPI = _open_mpi(
    "openmpi", "Open MPI", (), "vader", mca(btl_vader_single_copy_mechanism="none")
)
_OPEN_MPI_5 = _open_mpi("openmpi5", "Open MPI 5", ("openmpi",), "sm", mca(smsc="^cma"))

PEERS = {peer.name: peer for peer in (SYSTEM_MPI, _OPEN_MPI_5, _MPICH, _INTEL_MPI, _ONECCL)}
