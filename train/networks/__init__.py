"""What the policies in PyTorch are built from."""
