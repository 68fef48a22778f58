"""The learned sound field, as a localiser and a tracker. `fusion.field` holds its parts."""

from dataclasses import asdict, fields

import numpy as np

from fusion.estimate import Fixes
from fusion.field.fitting import held_out, learn
from fusion.field.paths import Paths
from fusion.field.search import Found, search
from fusion.field.sound_field import SoundField
from fusion.field.space import Space
from fusion.field.tracker import FieldTracker
from fusion.methods import Section
from fusion.model import Model
from fusion.prints import Prints

VERSION = 1
POOR_FIT = 0.3  # of the expected fingerprint: below it, the sound is not from where the field places it


def fit(model: Model) -> Section:
    space = Space(model.prints.known, model.columns)
    field, paths = learn(space, model.prints, model.pairs, model.pair_width)
    fixes = _fixes(space, held_out(space, model.prints, paths.table, model.pair_width))
    return asdict(field) | {
        "paths": paths.table,
        "held_out": fixes.positions,
        "held_out_spreads": fixes.spreads,
    }


def parts(model: Model) -> tuple[SoundField, Paths]:
    section = model.section("field")
    field = SoundField(**{part.name: section[part.name] for part in fields(SoundField)})
    return field, Paths(Space(model.prints.known, model.columns), section["paths"])


def locate(model: Model, prints: Prints) -> Fixes:
    field, paths = parts(model)
    return _fixes(paths.space, search(field, paths, prints.cross, prints.weight))


def tracker(model: Model) -> FieldTracker:
    field, paths = parts(model)
    error = float(np.sqrt(np.mean(model.held_out_errors("field") ** 2))) * paths.space.metres_per_unit
    return FieldTracker(field, paths, model.nodes, error)


def _fixes(space: Space, found: Found) -> Fixes:
    beyond = space.beyond(found.points)
    spreads = np.hypot(found.spreads, 0.2 * beyond) * np.maximum(POOR_FIT / np.maximum(found.fits, 0.04), 1)
    outside = space.is_outside(found.points) | (found.fits < POOR_FIT / 2)
    return Fixes(space.positions(found.points), spreads / space.metres_per_unit, outside)
