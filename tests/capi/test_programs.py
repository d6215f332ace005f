"""C and C++ programs, built as a user builds them. The C functions' own tests run under CTest."""

import sys
from pathlib import Path

import pytest

from plait import _paths
from support.compilers import STRICT, build
from support.launchers import EXAMPLES, mpirun, needs_module, needs_program
from support.processes import run_program, run_programs

HERE = Path(__file__).parent
HEADERS = sorted(header.name for header in _paths.HEADERS.glob("*.h"))


def test_the_c_example(tmp_path):
    program = build(tmp_path, "cc", EXAMPLES / "estimate_pi.c", "-std=c23", *STRICT)
    assert run_program([program]).stdout == "ranks: 1, pi: 3.1415926536\n"
    assert run_programs(3, [program])[0].stdout == "ranks: 3, pi: 3.1415926536\n"
    assert "torch" not in run_program(["ldd", program]).stdout


def test_the_c_header_is_also_cxx(tmp_path):
    program = build(tmp_path, "c++", EXAMPLES / "estimate_pi.c", "-xc++", "-std=c++11", *STRICT)
    assert run_programs(2, [program])[0].stdout == "ranks: 2, pi: 3.1415926536\n"


@pytest.mark.parametrize("standard", ["c11", "c23", "c++11", "c++23"])
@pytest.mark.parametrize("beside", ["nothing", "mpi", "cuda"])
def test_the_headers_compile(tmp_path, standard, beside):
    """Each alone, and before and after the other library's."""
    own = "#include <plait.h>\n"
    uses = "plait_result_t f(cudaStream_t s) { return plait_inference_multiarg(0, 0, 0, s); }\n"
    ready = "bool& r" if "++" in standard else "bool* r"
    uses += f'int e({ready}) {{ return plait_rl_on_policy_is_ready("a", r); }}\n'
    if beside == "nothing":
        sources = [own + uses, *(f"#include <{header}>\n" for header in HEADERS)]
    else:
        if beside == "mpi":
            other = "#define OMPI_SKIP_MPICXX 1\n#include <mpi.h>\n"
            uses += "int g(MPI_Comm c) { return plait_create_distributed_model(0, 0, c, -1); }\n"
            create = "plait_rl_off_policy_create_distributed_system"
            uses += f"int h(MPI_Comm c) {{ return {create}(0, 0, c, -1, -1); }}\n"
        else:
            # All that Plait's headers rely on, as CUDA's driver_types.h has it.
            (tmp_path / "cuda_runtime.h").write_text("typedef struct CUstream_st* cudaStream_t;\n")
            other = "#include <cuda_runtime.h>\n"
        sources = [own + other + uses, other + own + uses]
    suffix = ".cpp" if "++" in standard else ".c"
    files = [tmp_path / f"{index}{suffix}" for index in range(len(sources))]
    for file, source in zip(files, sources, strict=True):
        file.write_text(source)
    compiler = needs_program("mpicc" if beside == "mpi" else "cc")
    search = [f"-I{_paths.HEADERS}", f"-I{tmp_path}"]
    run_program([compiler, "-fsyntax-only", f"-std={standard}", *STRICT, *search, *files])


def test_the_cxx_example(tmp_path):
    program = build(tmp_path, "c++", EXAMPLES / "heat_rod.cpp")
    expected = " ".join(f"{10 * cell}.0" for cell in range(1, 10))
    assert run_programs(3, [program])[0].stdout == f"degrees: {expected}\n"


def test_a_group_from_an_mpi_communicator(tmp_path):
    program = build(tmp_path, "mpicc", HERE / "from_mpi.c", "-std=c11")
    assert sorted(run_program(mpirun(4, program)).stdout.split()) == ["0:2", "1:4", "2:2", "3:4"]


def test_a_second_mpi_in_the_program_is_named(tmp_path):
    other = tmp_path / "other_mpi.c"
    other.write_text("int PMPI_Init(void) { return 0; }\n")
    run_program([needs_program("cc"), "-shared", other, "-o", tmp_path / "libother_mpi.so"])
    program = build(tmp_path, "mpicc", HERE / "from_mpi.c")
    command = mpirun(1, "env", f"LD_PRELOAD={tmp_path / 'libother_mpi.so'}", program)
    complaint = run_program(command, check=False).stderr
    assert "libother_mpi.so, but Plait was built for" in complaint


def test_a_model_on_an_mpi_communicator(tmp_path):
    needs_module("torch")
    program = build(tmp_path, "mpicc", HERE / "learn" / "on_mpi.c", "-std=c23", *STRICT)
    config = tmp_path / "model.yaml"
    config.write_text("""
        model: {type: mlp, parameters: {layer_sizes: [1, 1]}}
        loss: {type: mse}
        optimizer: {type: sgd, parameters: {learning_rate: 0.25}}
    """)
    # Each rank's label is its number, and the model settles on their mean.
    assert run_program(mpirun(2, program, config)).stdout.split() == ["0.500", "0.500"]


def test_a_solvers_openmp_threads_may_trap(tmp_path, monkeypatch):
    needs_module("torch")
    monkeypatch.chdir(tmp_path)
    script = """if True:
        import torch
        network = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8))
        torch.jit._script.script(network).save("network.pt")
    """
    run_program([sys.executable, "-c", script])
    models = {
        "built_in.yaml": "{type: mlp, parameters: {layer_sizes: [8, 64, 8], activation: silu}}",
        "script.yaml": "{type: torchscript, parameters: {filename: network.pt}}",
    }
    for name, model in models.items():
        Path(name).write_text(f"{{model: {model}, loss: {{type: mse}}, optimizer: {{type: sgd}}}}")
    options = ["-std=c23", "-fopenmp", "-Wl,--no-as-needed", "-lm"]
    program = build(tmp_path, "cc", HERE / "learn" / "trapping.c", *options)
    assert run_program([program, *models]).stdout.count("is not finite") == 2
