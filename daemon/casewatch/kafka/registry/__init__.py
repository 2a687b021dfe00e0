"""NAME.models: the model versions, and which is in use."""
