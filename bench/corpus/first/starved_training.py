r"""Planted: a DataLoader's workers decode too slowly for the model that they feed.

First: Noise\.__getitem__
Never: resource_sharer|accept|_feed|_worker_loop
"""

import torch
from torch.utils.data import DataLoader, Dataset


class Noise(Dataset):
    def __len__(self) -> int:
        return 800

    def __getitem__(self, index: int) -> torch.Tensor:
        total = 0
        for i in range(100_000):
            total += i % 7
        return torch.full((64,), float(total))


if __name__ == "__main__":
    model = torch.nn.Linear(64, 1)
    for batch in DataLoader(Noise(), batch_size=16, num_workers=2):
        model(batch).sum().backward()
