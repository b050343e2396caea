"""The evidence that a stream has changed: features, their null distribution, and windows."""
