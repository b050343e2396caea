"""Run by test_parallel, alone and under torchrun. Each process saves what it computed."""

import os
import sys

import numpy as np
import pandas as pd
import torch

import fourierswarm as fs
from fourierswarm.nn import parallel


def compute(folder, checkpoint=None):
    parallel.join("cpu")
    torch.manual_seed(0)
    rng, found = np.random.default_rng(0), {}
    network = torch.nn.Linear(3, 2)
    model = (
        torch.nn.parallel.DistributedDataParallel(network) if parallel.n_ranks() > 1 else network
    )
    mmd = fs.nn.MMDLoss(32, distributed=True, random_state=0)
    for _ in range(3):  # odd sizes, so that the shards are uneven
        model.zero_grad()
        loss = mmd(model(parallel.shard(torch.randn(21, 3))), parallel.shard(torch.rand(15, 2)))
        loss.backward()
    found |= {
        "loss": loss.item(),
        "gradient": network.weight.grad.clone(),
        "particles": mmd.frequencies,
    }

    small = {"batch_size": 16, "n_particles": 16, "width": 4, "random_state": 0}
    table = pd.DataFrame(
        {"x": rng.random(60), "y": rng.random(60), "z": rng.choice(["a", "b"], 60)}
    )
    rows = fs.TableGenerator(n_steps=16, correction="shift", **small).fit(
        table, checkpoint=checkpoint
    )
    found["table gradient"] = rows._trainer.correction.network[-1].weight.grad
    found["table particles"] = rows.kernel_.frequencies
    reweighted = fs.TableGenerator(n_steps=120, **small).fit(table)
    found["table rows"] = reweighted.sample(20, random_state=0)[["x", "y"]].to_numpy()
    local = fs.nn.MMDLoss(32, local=True, renewal=0.2, distributed=True, random_state=0)
    for _ in range(3):
        model.zero_grad()
        maps = model(parallel.shard(torch.randn(7, 5, 3))).mT
        local(maps, parallel.shard(torch.rand(9, 2, 5))).backward()
    found |= {"local gradient": network.weight.grad, "local particles": local.frequencies}
    painter = torch.nn.Conv2d(3, 3, 1)
    wrapped = (
        torch.nn.parallel.DistributedDataParallel(painter) if parallel.n_ranks() > 1 else painter
    )
    image_loss = fs.nn.ImageMMDLoss(8, encoder_weights=folder, random_state=0)
    for _ in range(2):
        generated, real = (parallel.shard(torch.rand(6, 3, 8, 8)) for _ in range(2))
        image_loss(wrapped(generated), real).backward()
    found["picture gradient"] = painter.weight.grad
    for options in ({}, {"encoder_weights": folder}, {"preset": "paper", "encoder_steps": 1}):
        budget = {"n_steps": 3} if "encoder_weights" in options else {"max_minutes": 0.005}
        pictures = fs.ImageGenerator(**budget, **small, **options).fit(rng.random((20, 8, 8)))
        weights = [weight.detach().ravel() for weight in pictures._trainer.generator.parameters()]
        found[f"picture weights {len(options)}"] = torch.cat(weights)
    return found


if __name__ == "__main__":
    np.savez(f"{sys.argv[1]}/{os.environ['RANK']}", **compute(sys.argv[1], f"{sys.argv[1]}/model"))
