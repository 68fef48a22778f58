"""The standard Gaussian process on one pair's labelled takes, with k(h_r, h_l) = exp(−‖h_r − h_l‖² / ε).

It is the kernel product of a single node.
"""

from fusion import one_pair
from fusion.estimate import Fixes
from fusion.methods import Section, kernel_product
from fusion.model import Model
from fusion.prints import Prints

VERSION = 1


def fit(model: Model) -> Section:
    return one_pair.fit(model, kernel_product.fit_prints)


def locate(model: Model, prints: Prints) -> Fixes:
    return one_pair.locate(model, "gp", prints, kernel_product.locate_prints)
