"""The default method against every single method, in twenty random rooms."""

from collections.abc import Iterator

import numpy as np

from simnet import layouts
from simnet.acoustics.stage import Stage
from simnet.figure import Figure, Options
from simnet.trials import Score, honesty, prints_of, trained

RIVALS = ("field", "mmgp", "direct", "srp-phat", "kernel-product")


def run(options: Options) -> Iterator[Figure]:
    count, scores, errors = 2 if options.quick else 20, [], []
    for seed in range(options.seed * 100, options.seed * 100 + count):
        stage = Stage(layouts.random_room(options.data, seed))
        model, (tests, truth) = (
            trained(stage),
            prints_of(stage, stage.test_takes(10 if options.quick else 40)),
        )
        scores.append(Score.of(model.locate(tests), truth))
        errors.append([Score.of(model.locate(tests, method), truth).rmse for method in RIVALS])
        pairs = f"{len(stage.nodes)} pairs of {1000 * stage.nodes[0].spacing:.0f} mm"
        name = (
            f"T60 {stage.t60:.2f} s, {pairs}: default (mmgp {errors[-1][1]:.2f}, best {min(errors[-1]):.2f})"
        )
        yield Figure(name, scores[-1].rmse, "m")
    default, each = np.array([score.rmse for score in scores]), np.array(errors)
    yield Figure("median error: default", float(np.median(default)), "m")
    for method, own in zip(RIVALS, each.T, strict=True):
        yield Figure(f"median error: {method}", float(np.median(own)), "m")
    yield Figure("default over mmgp, medians", float(np.median(default) / np.median(each[:, 1])), at_most=0.5)
    yield Figure(
        "default over the best method, worst room", float((default / each.min(axis=1)).max()), at_most=1.1
    )
    pooled = Score.pooled(scores)
    yield from honesty("all rooms", pooled)
    yield Figure("all rooms: flagged outside", 100 * pooled.outside.mean(), "%", at_most=2)
