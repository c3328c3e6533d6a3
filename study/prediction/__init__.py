"""Using a saved model: missing links, embeddings and reconstructions. Needs no Ray."""
