# One GoogleTest program for each part that needs no torch.
