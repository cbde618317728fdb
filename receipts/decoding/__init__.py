"""From the model's scores to typed values."""
