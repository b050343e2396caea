"""What is fitted on top of the learned kernel."""
