"""The link task: what `Trial` drives for every model but the Graph-CAE."""
