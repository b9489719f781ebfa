"""Each kind of model as a torch module, and prediction and export."""
