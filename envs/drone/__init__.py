"""A quadrotor that is told, in a sentence, which of two pillars to hover in front of."""
