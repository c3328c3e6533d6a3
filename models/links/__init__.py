"""Link prediction: encoders, decoders, losses, pair terms, and the model that joins them."""
