"""CAVIN's published comparison, under its own recipe and under ours."""

from ml_collections import ConfigDict

_TASKS = ("clearing", "insertion", "crossing")
_SIX_CELLS = {"env.task": ",".join(_TASKS), "env.reward": "dense,sparse"}
_PAPER_AGENTS = {"eval.agents": "cavin,mpc,cvae_mpc,sectar"}
_ALL_AGENTS = {"eval.agents": "cavin,mpc,cvae_mpc,sectar,guided_mpc"}
_CLEARING = {"env.task": "clearing", "env.reward": "dense"} | _ALL_AGENTS
_SPARSE = {"env.task": ",".join(_TASKS), "env.reward": "sparse"} | _ALL_AGENTS
_HALF = {"share": 0.5}

# From Fang et al., CoRL 2019, reading its percentages as points.
_LEADS = [
    {"task": task, "reward": reward, "lead (points)": lead}
    for reward, leads in (("dense", (10.0, 11.7, 13.9)), ("sparse", (20.1, 14.6, 11.1)))
    for task, lead in zip(_TASKS, leads, strict=True)
]
CHANGES = [
    {"agent": "cavin", "change (points)": "-9.4"},
    *({"agent": x, "change (points)": "-51.1 to -70.2"} for x in ("mpc", "cvae_mpc", "sectar")),
]


def get_config() -> ConfigDict:
    comparison = {
        "caption": "The lead is cavin's over the best other agent on that line.",
        "across": "agent",
        "panels": "task",
        "against": {"agent": "cavin"},
        "published": _LEADS,
    }
    tables = [
        {
            "name": "published",
            "title": "The paper's table, under the published recipe",
            "cells": [
                {
                    "config": "push_paper",
                    "seeds": 1,
                    "overrides": _SIX_CELLS | _PAPER_AGENTS,
                    **_HALF,
                }
            ],
            **comparison,
        },
        {
            "name": "ours",
            "title": "The paper's table, under our recipe",
            "cells": [{"config": "push", "overrides": _SIX_CELLS | _ALL_AGENTS}],
            **comparison,
        },
        {
            "name": "objects",
            "title": "Clearing against the number of objects",
            "caption": "Our recipe, under the dense reward. The change is from one object to five.",
            "cells": [
                {"config": "push", "overrides": _CLEARING | {"env.objects": count}, **scale}
                for count, scale in ((1, _HALF), (2, _HALF), (3, _HALF), (4, _HALF), (5, {}))
            ],
            "across": "objects",
            "against": {"agent": "cavin"},
            "published": CHANGES,
        },
        {
            "name": "samples",
            "title": "Sparse tasks against the number of samples",
            "caption": "Our recipe. The change is from the fewest samples to the most.",
            "cells": [
                {
                    "label": {"samples": count},
                    "config": "push",
                    "overrides": _SPARSE | {"planner.samples": count},
                    **scale,
                }
                for count, scale in ((16, _HALF), (128, _HALF), (1024, {}))
            ],
            "across": "samples",
            "panels": "task",
            "against": {"agent": "cavin"},
            "timed": True,
        },
    ]
    return ConfigDict(
        {
            "title": "The arm's tables",
            "source": "Fang et al.",
            "seeds": 3,
            "eval": {"split": "test", "episodes": 200},
            "tables": tables,
        }
    )
