"""Running a method that is ordinary PyTorch code, and changes its model, optimiser and attributes in place."""
