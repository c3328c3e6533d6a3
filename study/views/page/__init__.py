"""One self-contained page about result folders, and its figures and tables as files."""
