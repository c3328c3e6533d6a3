"""Link prediction: the task of every model but the Graph-CAE."""
