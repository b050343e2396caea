"""From the arguments of `fit` to learning rows and held-out ones."""
