"""What derives from the ledger for people to read: the terminal, the files, the page, W&B."""
