"""Train any torch model to imitate data, with the learned kernel as its only loss."""

import torch
from sklearn.datasets import make_moons

import fourierswarm as fs

torch.manual_seed(0)
data = torch.tensor(make_moons(5000, noise=0.05, random_state=0)[0]).float()
layers = [torch.nn.Linear(4, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU()]
model = torch.nn.Sequential(*layers, torch.nn.Linear(64, 2))
optimiser = torch.optim.Adam(model.parameters(), lr=3e-3, betas=(0.5, 0.99))
mmd = fs.nn.MMDLoss()  # owns its particles, and moves them at each call

for _ in range(1000):
    loss = mmd(model(torch.randn(256, 4)), data[torch.randint(len(data), (256,))])
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
print(f"MMD² at the end: {loss.item():.4f}")
