"""MMGP and the hybrid EKF in the papers' layouts, beside the published errors."""

from collections.abc import Iterator

from fusion.model import Model
from simnet import layouts
from simnet.acoustics.stage import Stage
from simnet.figure import Figure, Options
from simnet.trials import Score, prints_of, score_walk

PUBLISHED_STATIC = {0.3: 0.20, 0.6: 0.27}
PUBLISHED_MOVING = {0.3: 0.27, 0.6: 0.34}


def run(options: Options) -> Iterator[Figure]:
    for t60, published in PUBLISHED_STATIC.items():
        stage = Stage(layouts.static_2017(options.data, t60, options.seed))
        model = Model(prints_of(stage, stage.calibration())[0])
        tests, truth = prints_of(stage, stage.test_takes(10 if options.quick else 60, seconds=5))
        error = Score.of(model.locate(tests, "mmgp"), truth).rmse
        yield Figure(f"static, T60 {t60} s: mmgp", error, "m", at_most=published, published=published)
    for t60, published in PUBLISHED_MOVING.items():
        stage = Stage(layouts.moving_2018(options.data, t60, options.seed))
        model = Model(prints_of(stage, stage.calibration())[0], stage.pairs)
        walks = [
            stage.walk(talker, trial=trial)
            for talker in (layouts.LINE, layouts.SINUSOID)
            for trial in range(1 if options.quick else 5)
        ]
        error = Score.pooled(score_walk(model, walk, "hybrid-ekf") for walk in walks).rmse
        yield Figure(f"moving, T60 {t60} s: hybrid-ekf", error, "m", at_most=published, published=published)
        error = Score.pooled(score_walk(model, walk, "mmgp-kf") for walk in walks).rmse
        yield Figure(f"moving, T60 {t60} s: mmgp-kf", error, "m")
