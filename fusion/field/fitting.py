"""Fitting the field to takes, and scoring it on places that it has not heard."""

import numpy as np

from fusion.field.paths import Paths
from fusion.field.search import Found, search
from fusion.field.sound_field import SoundField
from fusion.field.space import Space
from fusion.prints import Prints
from fusion.validation import place_folds
from node.arrays import Floats

FOLDS = 9
MOST_ANCHORS = 600  # a fit's time grows with their cube, and a step's with their number
NEARBY = 0.5  # m searched beyond the labels for a take that is known to be in the region
LABEL_SD = 0.08  # m: a label this uncertain counts half


def fit_field(paths: Paths, labelled: Prints) -> SoundField:
    if len(labelled) > MOST_ANCHORS:
        labelled = labelled.select(np.linspace(0, len(labelled) - 1, MOST_ANCHORS).astype(int))
    anchors = paths.space.points(labelled.labels)
    noise = 1 + np.square(labelled.label_sd * paths.space.metres_per_unit / LABEL_SD)
    return SoundField.fit(anchors, paths.delays(anchors), labelled.cross, labelled.weight, noise, 1 / noise)


def held_out(space: Space, labelled: Prints, pairs: Floats | None, folds: int = FOLDS) -> Found:
    """Each take as found by a survey and a field that had no take from its place."""
    found = Found(np.empty((len(labelled), space.n_dims)), np.empty(len(labelled)), np.empty(len(labelled)))
    for fold in place_folds(labelled.labels, folds):
        kept = labelled.select(~fold)
        paths = Paths.learn(space, kept, pairs)
        part = search(fit_field(paths, kept), paths, labelled.cross[fold], labelled.weight[fold], NEARBY)
        found.points[fold], found.spreads[fold], found.fits[fold] = part.points, part.spreads, part.fits
    return found
