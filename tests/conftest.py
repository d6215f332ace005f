import os

import pytest

# Tests fork their ranks from this process, and a thread pool does not survive a fork.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

pytest.register_assert_rewrite("support")
