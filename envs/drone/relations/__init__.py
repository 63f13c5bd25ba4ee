"""Scenes of up to four pillars, and sentences that pick one by how it relates to the rest."""
