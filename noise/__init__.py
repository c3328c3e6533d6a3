"""Edge noise and the keyed random draws behind it. Knows no model."""
