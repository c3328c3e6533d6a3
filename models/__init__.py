"""Graph autoencoders and their losses. Every tensor has a leading axis of seeds."""
