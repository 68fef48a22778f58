"""From takes to a model."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fusion.model import Model
from fusion.prints import Prints
from fusion.take import Take
from fusion.validation import places, rmse
from node.arrays import Floats
from node.errors import RoomprintError

FEWEST_PLACES = 4


def train(
    takes: Iterable[Take],
    columns: Sequence[str],
    *,
    mics: Mapping[str, Floats] | None = None,
    estimator: str = "onset",
    pair_width: float | None = None,
) -> Model:
    return train_prints(
        Prints.from_takes(takes, columns, estimator=estimator), mics=mics, pair_width=pair_width
    )


def train_prints(
    prints: Prints, *, mics: Mapping[str, Floats] | None = None, pair_width: float | None = None
) -> Model:
    heard = prints.present.any(axis=1)
    notes = [f"take {prints.names[i]} is silent, and was left out." for i in np.flatnonzero(~heard)]
    prints = prints.select(heard)
    if (count := len(set(places(prints.known)))) < FEWEST_PLACES:
        raise RoomprintError(
            f"only {count} places have a labelled take with sound in it. Record takes at {FEWEST_PLACES} "
            "or more places, spread over the region; nine work well."
        )
    model = Model(prints, None if mics is None else np.array([mics[node] for node in prints.nodes]))
    model.report.notes = notes
    model.report.errors["mmgp"] = rmse(model.section("mmgp")["held_out"], prints.known)
    if mics is not None:
        model.report.tracker = "hybrid-ekf"
    return model
