import importlib

import pytest

pytest.register_assert_rewrite("c10d.conformance", "c10d.harness")


@pytest.fixture(scope="session", autouse=True)
def _preloaded():
    """Builds and imports once what each forked rank would need seconds for."""
    for module in ("plait._torch", "plait.distributed", "torch._dynamo", "torch.distributed.fsdp"):
        importlib.import_module(module)
