"""Where data lives: matrix views, passes over their blocks, iteration state, the cluster."""
