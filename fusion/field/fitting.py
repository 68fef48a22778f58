"""Fitting the field to takes, and scoring it on places that it has not heard."""

from dataclasses import replace

import numpy as np

from fusion.adjustment import adjust
from fusion.field.paths import Paths
from fusion.field.search import Found, search
from fusion.field.sound_field import SoundField
from fusion.field.space import Space
from fusion.prints import Prints
from fusion.survey import Hint
from fusion.validation import place_folds
from node.arrays import Floats

FOLDS = 9
MOST_ANCHORS = 600  # a fit's time grows with their cube, and a step's with their number
NEARBY = 0.5  # m searched beyond the labels for a take that is known to be in the region
FEW_LABELS = 18
MOST_WITNESSES = 60  # unlabelled takes that help to adjust them
LABEL_SD = 0.08  # m: a label this uncertain counts half


def fit_field(paths: Paths, labelled: Prints) -> SoundField:
    if len(labelled) > MOST_ANCHORS:
        labelled = labelled.select(np.linspace(0, len(labelled) - 1, MOST_ANCHORS).astype(int))
    anchors = paths.space.points(labelled.labels)
    noise = 1 + np.square(labelled.label_sd * paths.space.metres_per_unit / LABEL_SD)
    return SoundField.fit(anchors, paths.delays(anchors), labelled.cross, labelled.weight, noise, 1 / noise)


def learn(
    space: Space, prints: Prints, pairs: Floats | None, width: float | None = None
) -> tuple[SoundField, Paths]:
    """pairs: roughly where the microphones are, if that is known. width: of every pair, if that is."""
    labelled = prints.select(prints.labelled)
    paths = Paths.learn(space, labelled, pairs, width)
    field = fit_field(paths, labelled)
    if space.is_arc or len(labelled) > FEW_LABELS or len(prints.nodes) <= space.n_dims:
        return field, paths
    # A few labels cannot average their slips away, and the survey bends to fit them.
    unlabelled = prints.select(np.flatnonzero(~prints.labelled & (prints.speech_s > 1))[:MOST_WITNESSES])
    guesses = space.points(labelled.labels)
    if len(unlabelled):
        guesses = np.vstack(
            [guesses, search(field, paths, unlabelled.cross, unlabelled.weight, NEARBY).points]
        )
    adjusted = adjust(
        space, labelled.join(unlabelled), guesses, paths.table, [Hint(width=width)] * len(prints.nodes)
    )
    paths = Paths(space, adjusted.pairs)
    return fit_field(
        paths, replace(labelled, labels=space.positions(adjusted.points[: len(labelled)]))
    ), paths


def held_out(
    space: Space, prints: Prints, pairs: Floats | None, width: float | None = None, folds: int = FOLDS
) -> Found:
    """Each labelled take as found by a survey and a field that had no take from its place."""
    at = np.flatnonzero(prints.labelled)
    found = Found(np.empty((len(at), space.n_dims)), np.empty(len(at)), np.empty(len(at)))
    for fold in place_folds(prints.known, folds):
        field, paths = learn(space, prints.select(np.delete(np.arange(len(prints)), at[fold])), pairs, width)
        part = search(field, paths, prints.cross[at[fold]], prints.weight[at[fold]], NEARBY)
        found.points[fold], found.spreads[fold], found.fits[fold] = part.points, part.spreads, part.fits
    return found
