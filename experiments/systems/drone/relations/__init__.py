"""The drone among up to four pillars, with sentences that need grounding."""
