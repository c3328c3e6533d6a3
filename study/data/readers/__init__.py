"""Users' files and objects, read as graphs, features and signals."""
