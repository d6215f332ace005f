"""Fits a line by least squares to points that are spread over the ranks.

Run it alone, or with `mpirun -n 2 python fit_line.py`, torchrun or srun.
"""

import numpy as np

import plait

with plait.Communicator() as comm:
    random = np.random.default_rng(comm.rank)
    x = random.uniform(-1, 1, 100_000)
    y = 3 * x + 2 + random.normal(0, 0.1, x.size)
    features = np.column_stack([x, np.ones_like(x)])

    # The first sum travels while the second is worked out.
    gram = comm.iallreduce(features.T @ features)
    moments = comm.allreduce(features.T @ y)
    slope, intercept = np.linalg.solve(gram.wait(), moments)

    if comm.rank == 0:
        print(f"ranks: {comm.size}, y = {slope:.2f} x + {intercept:.2f}")
