"""The signal task: what `Trial` drives for the Graph-CAE."""
