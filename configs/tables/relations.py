"""The grounded selector against a dictionary and a bag of words, on held-out sentences."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    table = {
        "name": "main",
        "title": "Sentences that need grounding",
        "caption": "All are model-written, in held-out phrasings. To an unanswerable one, declining"
        " is success.",
        "cells": [{"config": "drone_relations"}],
        "against": {"agent": "latent"},
    }
    return ConfigDict(
        {"title": "Grounding", "eval": {"split": "test", "episodes": 500}, "tables": [table]}
    )
