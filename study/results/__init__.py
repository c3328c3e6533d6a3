"""The result folder: its ledger, and the tables and summary that derive from it."""
