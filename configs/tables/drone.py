"""The drone's published table and diagnostics, and the questions that its source leaves open."""

from ml_collections import ConfigDict

_A, _B = {"eval.agents": "integrator"}, {"eval.agents": "latent"}
_RECIPES: dict[str, dict] = {
    "published": {"config": "drone_paper", "seeds": 1},
    "ours": {"config": "drone"},
}

_TOKENS = {"model.bins": 256, "model.chunk": 8}
_POSITIONS = {"model.position_labels": True}
# The world model's own data, and its number of steps.
_EXPLORATION = {"data.flights": 600, "data.expert_share": 1 / 3, "train.steps": 10_500}
_CLONING: dict[str, dict] = {
    "cloning, regression": {},
    "cloning, regression + positions": _POSITIONS,
    "cloning, tokens": _TOKENS,
    "cloning, tokens + exploration": _TOKENS | _EXPLORATION,
    "cloning, tokens + both": _TOKENS | _EXPLORATION | _POSITIONS,
}
_BEST_CLONING = _CLONING["cloning, tokens + both"]  # By success on val.

_FAST = {"model.encoder": "patches", "model.dynamics_width": 128, "train.steps": 5000}
_CHANGES: dict[str, dict] = {
    "unroll of 8": {"train.unroll": 8},
    "command coverage": {"data.exploration": "broad"},
    "300 scenes": {"data.scenes": 300},
    "displacement loss": {"train.displacement_weight": 3.0},
}
_EVERY_CHANGE = {name: value for change in _CHANGES.values() for name, value in change.items()}
_FRESH = {"data.scenes": 0}  # This also moves most samples near a hover point.
_OPTIMISER = {"train.optimiser": "muon", "train.learning_rate": 0.005}
_HEADS = {"model.published": False}
_BUDGET = "the published recipe on the fast encoder, with f 128 wide, for 5,000 steps of 32"

# From part 6 of the Drone VLA Simulation series: one training seed, 10 validation pairs.
_LEARNED = {"predictor": "learned"}
_PUBLISHED = {
    "expert": (20, 10, 10),
    "oracle": (20, 10, 10),
    "A, published recipe": (15, 6, 10),
    "B, published recipe": (0, 0, 3),
    "cloning, regression": (3, 0, 0),
    "cloning, regression + positions": (8, 0, 0),
    "cloning, tokens": (8, 3, 4),
    "cloning, tokens + exploration": (6, 0, 5),
    "cloning, tokens + both": (2, 0, 5),
}


def _variant(label: dict, recipe: str, overrides: dict) -> dict:
    return {"label": label, **_RECIPES[recipe], "overrides": overrides}


def _cloning(label: dict, overrides: dict, agent: str = "cloning") -> dict:
    overrides = overrides | {"eval.agents": agent}
    return {"label": label, "config": "drone_cloning", "seeds": 1, "overrides": overrides}


def _fast(label: dict, overrides: dict) -> dict:
    return _variant(label, "published", _FAST | overrides | _B)


def get_config() -> ConfigDict:
    both_recipes = [_variant({"recipe": recipe}, recipe, _B) for recipe in _RECIPES]
    tables = [
        {
            "name": "main",
            "title": "The published table",
            "caption": "A predicts motion by summing commands, and B by the learned dynamics.",
            "cells": [
                _variant({"system": "expert"}, "published", {"eval.agents": "expert"}),
                _variant({"system": "oracle"}, "published", {"eval.agents": "oracle"}),
                _variant({"system": "A, published recipe"}, "published", _A),
                _variant({"system": "B, published recipe"}, "published", _B),
                *(_cloning({"system": name}, own) for name, own in _CLONING.items()),
                _variant({"system": "A, our recipe"}, "ours", _A),
                _variant({"system": "B, our recipe"}, "ours", _B),
            ],
            "against": {"system": "A, published recipe"},
            "published": [
                {"system": name, "success": f"{s}/20", "pairs": f"{p}/10", "splits": f"{c}/10"}
                for name, (s, p, c) in _PUBLISHED.items()
            ],
        },
        {
            "name": "perception",
            "title": "Perception error against distance to the goal",
            "caption": "Frames with the target in view, in bands of 1 m named by their middle.",
            "diagnostic": "perception",
            "cells": both_recipes,
            "across": "distance (m)",
            "panels": "measure",
            "published": [
                {"recipe": "published", "measure": "median error (m)", "range": "0.15–0.26"},
                {"recipe": "published", "measure": "share under 0.4 m", "range": "0.68–0.92"},
            ],
        },
        {
            "name": "rollouts",
            "title": "Rollout error against time",
            "caption": "Median error in metres, with both predictors starting from perception.",
            "diagnostic": "rollouts",
            "cells": both_recipes,
            "across": "seconds",
            "panels": "flights",
            "published": [
                {"recipe": "published", "flights": "expert", **_LEARNED, "at 2 s": "0.39"},
                {"recipe": "published", "flights": "random_walk", **_LEARNED, "at 2 s": "0.57"},
                {"recipe": "published", "predictor": "integrator", "at 2 s": "about 0.30"},
            ],
        },
        {
            "name": "direction_probe",
            "title": "Direction probe",
            "caption": "One command held for 1 s: the predicted distance, as a share of another.",
            "diagnostic": "direction_probe",
            "cells": both_recipes,
            "across": "direction",
            "panels": "measure",
            "published": [
                {
                    "recipe": "published",
                    "measure": "predicted / commanded",
                    "in this order": "about 1, 2, about 1, 0.58",
                }
            ],
        },
        {
            "name": "scenes",
            "title": "Perception error against the number of training scenes",
            "caption": f"600 flights and {_BUDGET}. Fresh scenes also mean closer views.",
            "diagnostic": "perception",
            "cells": [
                *(_fast({"scenes": count}, {"data.scenes": count}) for count in (20, 100, 300)),
                _fast({"scenes": "fresh"}, _FRESH),
            ],
            "across": "scenes",
            "panels": "measure",
        },
        {
            "name": "rescue",
            "title": "Which change rescues B",
            "caption": f"Each change is made alone, then together, to {_BUDGET}.",
            "cells": [
                _fast({"change": "none"}, {}),
                *(_fast({"change": name}, change) for name, change in _CHANGES.items()),
                _fast({"change": "fresh scenes, near the goal"}, _FRESH),
                _fast({"change": "all four"}, _EVERY_CHANGE),
                _fast({"change": "all four, with fresh scenes"}, _EVERY_CHANGE | _FRESH),
                _fast({"change": "all four, with our optimiser"}, _EVERY_CHANGE | _OPTIMISER),
                _fast({"change": "all four, with our heads and losses"}, _EVERY_CHANGE | _HEADS),
            ],
        },
        {
            "name": "filter",
            "title": "What the filter adds",
            "caption": "With the filter off, each measurement replaces the estimate.",
            "cells": [
                _variant(
                    {"system": system, "filter": state},
                    recipe,
                    agent | {"planner.filter_gain": gain},
                )
                for system, recipe, agent in (
                    ("A, published recipe", "published", _A),
                    ("A, our recipe", "ours", _A),
                    ("B, our recipe", "ours", _B),
                )
                for state, gain in (("on", 0.3), ("off", 1.0))
            ],
            "against": {"filter": "on"},
        },
        {
            "name": "parts",
            "title": "What the selector and the stop rule add to the best cloning policy",
            "caption": "It is the one with tokens, exploration and positions, by success on val.",
            "cells": [
                _cloning({"given": name}, _BEST_CLONING | selector, agent)
                for name, selector, agent in (
                    ("neither", {}, "cloning"),
                    ("the selector", {"model.selected": True}, "cloning"),
                    ("the stop rule", {}, "cloning_stop_rule"),
                    ("both", {"model.selected": True}, "cloning_stop_rule"),
                )
            ],
        },
    ]
    return ConfigDict(
        {
            "title": "The drone's tables",
            "source": "Ckck12",
            "seeds": 3,
            "eval": {"split": "test", "episodes": 500},
            "tables": tables,
        }
    )
