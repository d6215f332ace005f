"""Writes the mesh, the network and the loss that mesh.f90 reads."""

import numpy as np
import torch
from matplotlib.tri import Triangulation
from torch import Tensor, nn


def write_mesh(rings: int = 9) -> tuple[int, int]:
    """A plate with a hole, whose rims are of kind 1. Returns how many nodes and edges it has."""
    random = np.random.default_rng(1)
    points, kinds = [], []
    for ring in range(rings):
        is_rim = ring in (0, rings - 1)
        count = round(2 * np.pi * (ring + 3))
        z = (ring + 3) * np.exp(2j * np.pi * (np.arange(count) / count + random.random()))
        jitter = 0 if is_rim else random.uniform(-0.22, 0.22, (count, 2))
        points.append(np.c_[z.real, z.imag] + jitter)
        kinds += [int(is_rim)] * count
    xy = np.concatenate(points)
    triangles = Triangulation(*xy.T).triangles
    triangles = triangles[np.hypot(*xy[triangles].mean(axis=1).T) > 3]
    edges = Triangulation(*xy.T, triangles).edges
    np.savetxt("triangles.txt", triangles, "%d")
    with open("mesh.txt", "w") as file:
        print(len(xy), 2 * len(edges), file=file)
        np.savetxt(file, np.c_[xy, kinds], "%g %g %d")
        np.savetxt(file, np.r_[edges, edges[:, ::-1]], "%d")
    return len(xy), 2 * len(edges)


class Network(nn.Module):
    """Each edge sends a message, and each node changes by what the sum of its messages says."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.conduct = nn.Sequential(
            nn.Linear(2, width), nn.SiLU(), nn.Linear(width, width), nn.LayerNorm(width)
        )
        self.sense = nn.Linear(1, width, bias=False)
        self.update = nn.Linear(width, 1, bias=False)
        nn.init.zeros_(self.update.weight)

    def forward(self, edges: Tensor, temperature: Tensor, offsets: Tensor) -> Tensor:
        source, target = edges[:, 0], edges[:, 1]
        value = temperature.unsqueeze(1)
        difference = value.index_select(0, source) - value.index_select(0, target)
        messages = self.sense(difference) * self.conduct(offsets)
        inbox = messages.new_zeros(value.shape[0], messages.shape[1]).index_add(0, target, messages)
        return self.update(inbox).squeeze(1)


class InteriorLoss(nn.Module):
    """The mean squared error of the nodes that are on no rim."""

    def forward(self, output: Tensor, label: Tensor, kinds: Tensor) -> Tensor:
        inside = kinds == 0
        return ((output - label).square() * inside).sum() / inside.sum()


if __name__ == "__main__":
    nodes, edges = write_mesh()
    torch.manual_seed(1)
    # An export needs only the shapes and types of what the solver will pass.
    inputs = torch.zeros(edges, 2, dtype=torch.int64), torch.zeros(nodes), torch.zeros(edges, 2)
    terms = torch.zeros(nodes), torch.zeros(nodes), torch.zeros(nodes, dtype=torch.int32)
    torch.export.save(torch.export.export(Network(), inputs), "network.pt2")
    torch.export.save(torch.export.export(InteriorLoss(), terms), "loss.pt2")
