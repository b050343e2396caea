"""The engine: base measures, the kernel, the objectives and the particle flow."""
