"""The early images of a room with upright walls and any floor plan.

Such a room separates: an image is one of the floor plan's, which pyroomacoustics finds and checks for
visibility, at one of the heights that floor and ceiling give. Their number grows exponentially with the
order, so the later ones are taken from the box around the room, where they are as dense and as diffuse.
"""

import numpy as np

from node.arrays import Floats
from node.step import RATE
from simnet.acoustics import plan
from simnet.acoustics.lattice import GRID_START, NEAREST, OVERSAMPLING
from simnet.scenario import Room

EXACT_ORDERS = 5  # paths with fewer reflections from the walls than this are the polygon's own


def add_early_images(
    grids: Floats,
    room: Room,
    source: Floats,
    microphones: Floats,
    rows: Floats,
    walls: float,
    aim: Floats,
    direct: Floats,
    near: float,
    far: float,
) -> None:
    """Add them to each microphone's fine grid. `rows` are from `lattice.image_rows`."""
    import pyroomacoustics

    floor = pyroomacoustics.Room.from_corners(plan.outline(room).T, max_order=EXACT_ORDERS - 1)
    floor.add_source(source[:2])
    floor.add_microphone_array(microphones[:, :2].T)
    floor.image_source_model()
    found = floor.sources[0]
    for index, (grid, microphone) in enumerate(zip(grids, microphones, strict=True)):
        (seen,) = np.nonzero(floor.visibility[0][index])
        if not len(seen):
            continue
        squares, gains, aims, bounces = rows[index, 2]
        across = np.linalg.norm(found.images[:, seen].T - microphone[:2], axis=1)[:, None]
        orders = found.orders[seen, None]
        distances = np.maximum(np.sqrt(across**2 + squares), NEAREST)
        along_aim = across * (aim[:2] @ found.directions[index][:, seen])[:, None] + aims
        pattern = 1 - np.linalg.norm(aim) + along_aim / distances
        heights = walls**orders * gains * pattern / distances
        heights[orders + bounces == 0] *= direct[index]
        wanted = (distances >= near) & (distances < far)
        later, whole = np.modf(distances[wanted] * OVERSAMPLING * RATE / room.sound_speed + GRID_START)
        np.add.at(grid, whole.astype(int), heights[wanted] * (1 - later))
        np.add.at(grid, whole.astype(int) + 1, heights[wanted] * later)
