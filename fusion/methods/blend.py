"""The field, leaning on MMGP where it is unsure. In hard rooms their errors are partly independent.

    p = p_field + s² / (s² + v²) · (p_mmgp − p_field)

s is the field's spread for the take, and v the spread at which held-out takes are best served by half of
each.
"""

from dataclasses import replace

import numpy as np

from fusion.estimate import Fixes
from fusion.methods import Section, field, mmgp
from fusion.model import Model
from fusion.prints import Prints
from fusion.validation import rmse
from node.arrays import Floats

VERSION = 1
BALANCES = np.geomspace(0.3, 30, 25)  # times the field's median spread
LEAST_GAIN = 0.01  # a blend that gains less on the takes that chose it has gained nothing


def _mixed(first: Fixes, second: Floats, balance: float) -> Floats:
    shares = first.spreads**2 / (first.spreads**2 + balance**2)
    return np.asarray(first.positions + shares[:, None] * (second - first.positions))


def fit(model: Model) -> Section:
    first = Fixes(model.section("field")["held_out"], model.section("field")["held_out_spreads"])
    second, labels = model.section("mmgp")["held_out"], model.prints.known
    balances = BALANCES * np.median(first.spreads)
    errors = [rmse(_mixed(first, second, balance), labels) for balance in balances]
    gains = min(errors) < (1 - LEAST_GAIN) * rmse(first.positions, labels)
    balance = balances[np.argmin(errors)] if gains else np.inf
    return {
        "balance": np.array(balance),
        "held_out": _mixed(first, second, balance),
        "held_out_spreads": first.spreads,
    }


def locate(model: Model, prints: Prints) -> Fixes:
    first = field.locate(model, prints)
    mixed = _mixed(first, mmgp.locate(model, prints).positions, float(model.section("blend")["balance"]))
    assert first.outside is not None
    return replace(first, positions=np.where(first.outside[:, None], first.positions, mixed))
