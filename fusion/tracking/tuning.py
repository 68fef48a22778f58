"""The filter's tuning values."""

from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]  # a `Tuning` as an array of one record, which compiled code can read


@dataclass(frozen=True)
class Tuning:
    """Set in furnished rooms that no benchmark uses. Speeds are standard deviations on each axis."""

    # Predict: a source stands, walks straight, or turns.
    sway_m_s: float = 0.07
    walk_m_s: float = 0.7
    turn_damping_per_s: float = 6.0  # how fast the velocity is forgotten in a turn, or by a silent walker
    first_standing: float = 0.15  # the chance that a new source stands; low, since a walker is soon lost
    switches_per_s: float = 0.08  # from standing to moving, or back
    settling_s: float = 0.3  # of speech in one place, after which setting off is half as likely
    turns_per_s: float = 1.3
    straightens_per_s: float = 2.4
    starts_per_s: float = 0.18  # to speak
    ends_per_s: float = 3.8  # of a word rather than of a turn
    hushes_per_s: float = 4.0  # and this much faster while the nodes hear no speech

    # Associate
    sharpness: float = 0.85  # on the evidence
    fit_weight: float = 1.7  # on the log-likelihood that a source speaks
    gap_share: float = 0.3  # of the steps in a turn, those that hold none of the source's direct sound
    peak_width_m: float = 0.017  # what a source claims on either side of its own delay, at a 200 mm pair
    masking_per_nat: float = 4.0  # how far another voice at a pair spoils what it says of this source
    own_per_nat: float = 4.0  # and how far its own voice there undoes that
    echo_nats: float = 0.045  # what the echoes of that voice lend any source there
    signature_s: float = 0.7  # of speech, after which a signature counts as much as the geometry
    signature_share: float = 0.33  # of a signature's highest value, from which it claims half of the evidence
    forgets_per_s: float = 2.7  # its signature, while a source moves

    # Update
    placing_weight: float = 1.0  # none in `field`
    standing_weight: float = 0.3  # how far a signature that fits says that its source stands
    edge_nats: float = 1.8  # people mostly keep to the region: the cost per step of moving well beyond it
    height_nats: float = 0.2  # the same for a mouth that is off the labels' height
    lead_s: float = 0.06  # a step's evidence lags its middle by this much
    field_weight: float = 0.25  # in `blend`

    # Start and end
    birth_memory_s: float = 0.13  # of the evidence that no source explains
    birth_nats: float = 3.2  # of that evidence at one point
    confirming_nats: float = 2.5  # the log odds of existing at which a source becomes a talker
    doubt_per_s: float = 4.0  # until then they fall this fast, and evidence must outweigh that
    newcomer_per_m2: float = 0.008  # against a known talker's density at the place of a new source
    walked_m_s: float = 0.17  # the drift at which a talker is as likely to have walked on as to have stayed
    shift_m: float = 0.08  # added to the spread of one who stayed: well under the gap between seats
    leap_m: float = 0.5  # the spread of a walker who has only just been lost
    likeness_nats: float = 15.0  # on the cosine between the signatures of a new source and a known talker
    active_above: float = 0.15  # the probability of speaking at which a talker is reported, between words too

    def values(self) -> Values:
        return np.array([astuple(self)], _RECORD)


_RECORD = np.dtype([(part.name, float) for part in fields(Tuning)])
TUNING = Tuning()
