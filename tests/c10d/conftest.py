import importlib
import os

import pytest

# Asking the CUDA runtime whether it has a device would make it unusable in forked ranks.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

pytest.register_assert_rewrite("c10d.conformance", "c10d.harness")


@pytest.fixture(scope="session", autouse=True)
def _preloaded():
    """Builds and imports once what each forked rank would need seconds for."""
    for module in ("plait._torch", "plait.distributed", "torch._dynamo", "torch.distributed.fsdp"):
        importlib.import_module(module)
