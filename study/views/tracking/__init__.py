"""Publishing the ledger to Weights & Biases, from a process of its own."""
