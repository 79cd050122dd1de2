"""The heat maps as a component."""

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Estimate, Estimator, Pins, PreparedImage, Start, TrainingSet, Trial
from workbench_builtins.heatmaps.framing import frame_object, frame_scene
from workbench_builtins.heatmaps.guide import Guide
from workbench_builtins.heatmaps.learning import GuideLearner

# A few landmarks are told apart by a coarser view, which is also quicker and fits five images less closely.
_MANY_LANDMARKS = 12  # an object with fewer gets its share of the cells
_LEAST_SHARE = 0.4


class HeatMaps(Estimator):
    """A heat map for each landmark, whose peaks are chosen together by how the landmarks move in training."""

    name = "heat-maps"
    cells: int = Field(
        500,
        ge=100,
        le=2500,
        description="The cells of a view of one object. More see finer detail, and cost time. "
        f"An object with fewer than {_MANY_LANDMARKS} landmarks gets fewer, down to {_LEAST_SHARE:.0%}.",
    )
    scene_cells: int = Field(900, ge=100, le=2500, description="The cells of a view of a whole scene.")

    def train(self, examples: TrainingSet, effort: float) -> tuple[Arrays, list[Trial]]:
        """Encode views of the training images, and learn a guide from them."""
        if examples.scene:
            framing = frame_scene(examples, self.scene_cells, effort)
        else:
            share = np.clip(len(examples.scheme.names) / _MANY_LANDMARKS, _LEAST_SHARE, 1)
            framing = frame_object(examples, round(share * self.cells), effort)
        guide, trials = GuideLearner(examples, framing).run()
        return guide.to_arrays(), trials

    def unpack(self, arrays: Arrays) -> Guide:
        """The guide."""
        return Guide.from_arrays(arrays)

    def estimate(
        self, arrays: Guide, image: PreparedImage, start: Start, pins: Pins, slack: float
    ) -> Estimate:
        """The guide's estimate."""
        return arrays.estimate(image, start, pins, slack)
