"""From files, names and in-memory objects to one data set type, and its splits."""
