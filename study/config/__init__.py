"""A study as the user asks for it, checked in full before anything starts."""
