"""The filter's tuning values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Set in furnished rooms that no benchmark uses. Speeds are standard deviations on each axis."""

    # Motion: a talker stands, walks straight, or turns. A damping is how fast the velocity is forgotten.
    sway_m_s: float = 0.049
    sway_damping_per_s: float = 3.0
    walk_m_s: float = 0.76
    walk_damping_per_s: float = 0.054
    turn_m_s: float = 0.63
    turn_damping_per_s: float = 4.6
    first_standing: float = 0.22  # the chance that a new talker stands; low, since a walker is soon lost
    sets_off_per_s: float = 0.15
    stops_per_s: float = 0.03
    turns_per_s: float = 1.0
    straightens_per_s: float = 2.3
    silent_damping_per_s: float = 2.8  # nobody can tell where a silent walker turns
    lead_s: float = 0.046  # a step's evidence lags its middle by this much
    edge_nats: float = 1.4  # people mostly keep to the region: the cost per step of being `edge_m` beyond it
    edge_m: float = 0.4

    # Evidence
    sharpness: float = 1.1  # on a step's evidence
    loudest_nats: float = 2.3  # of one pair in one step, so that a loud one cannot outvote the rest
    gap_share: float = 0.3  # of the steps in a turn, those that hold none of the talker's direct sound
    peak_width_m: float = 0.024  # of range difference: what a talker explains, on either side of their own
    masking_per_nat: float = 7.0  # how far another voice at a pair spoils what it says of this talker
    support_memory_s: float = 1.5  # of which pairs hear a talker best
    least_support_nats: float = 0.25  # keeps the other pairs from being passed over

    # The field, in `blend`
    field_weight: float = 0.36
    field_every_s: float = 0.064  # asking it costs as much as all the rest of a step
    evidence_share: float = 0.65  # what is left to the evidence beside it, since they hear the same sound
    alone_above: float = 0.19  # the chance that a talker speaks alone, above which the field is used

    # Speaking
    starts_per_s: float = 0.26
    ends_per_s: float = 5.1  # of a word rather than of a turn
    active_above: float = 0.17  # the probability of speaking at which a talker is reported, between words too
    floor_lead: float = 0.4  # by which someone must have spoken more than its holder, to take the floor
    floor_memory_s: float = 0.07

    # Births
    memory_s: float = 0.071  # of the evidence that no talker explains
    birth_width_m: float = 0.01  # as `peak_width_m`
    birth_nats: float = 2.9  # of that evidence, with one pair
    birth_nats_per_voice: float = 0.36  # more for each who speaks, whose echoes nobody explains
    long_memory_s: float = 0.3  # of the evidence while no talker speaks
    long_birth_factor: float = 1.33  # on `birth_nats`, for that evidence
    birth_speech: float = 0.35  # the least probability of speech
    outside_factor: float = 1.5  # on the prior against places beyond the region, where echoes seem to be
    newcomer_per_m2: float = 0.037  # against a known talker's density at the place of a birth
    walker_per_m2: float = 0.2  # added to that density for a silent talker who has been walking
    walked_m_s: float = 0.3  # the speed that counts as half walking
    walked_memory_s: float = 4.0  # of their speech
    walked_enough: float = 0.1  # the share of it from which they no longer count as seated
    settles_per_s: float = 1.5  # how fast the odds grow that a seated, silent talker has stayed put
    wander_m: float = 0.22  # added to a known talker's spread there: well under the gap between seats
    leap_m: float = 0.32  # and this too, unless they are seated and silent
    leap_share: float = 0.28  # the chance that one who still speaks has leapt to a birth near them
    same_place_m: float = 0.2
    first_memory_s: float = 3.4
    memory_per_speech: float = 18.0  # seconds that a talker is remembered for each second that they spoke
    longest_memory_s: float = 300.0

    # The radius
    stray_m_s: float = 0.08  # how fast someone who is silent may have moved away unheard
    variance_factor: float = 1.5  # on the filter's own, since steps share their errors
    least_error_m: float = 0.13  # which way someone faces biases their steps this much, and not their takes
    unknown_share: float = 0.05  # of the region's variance, while speech is nobody's


TUNING = Tuning()
