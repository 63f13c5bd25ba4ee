"""Models of state vectors: their scales and training data, the stock network, and scoring."""
