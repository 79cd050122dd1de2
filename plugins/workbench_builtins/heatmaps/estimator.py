"""The heat maps as a component."""

from pydantic import Field

from workbench.api import Arrays, Estimate, Estimator, Pins, PreparedImage, Start, TrainingSet, Trial
from workbench_builtins.heatmaps.framing import frame_object, frame_scene
from workbench_builtins.heatmaps.guide import Guide
from workbench_builtins.heatmaps.learning import GuideLearner


class HeatMaps(Estimator):
    """A heat map for each landmark, whose peaks are chosen together by how the landmarks move in training."""

    name = "heat-maps"
    cells: int = Field(
        500,
        ge=100,
        le=2500,
        description="The cells of a view of one object. More see finer detail, and cost time.",
    )
    scene_cells: int = Field(900, ge=100, le=2500, description="The cells of a view of a whole scene.")

    def train(self, examples: TrainingSet, effort: float) -> tuple[Arrays, list[Trial]]:
        """Encode views of the training images, and learn a guide from them."""
        if examples.scene:
            framing = frame_scene(examples, self.scene_cells, effort)
        else:
            framing = frame_object(examples, self.cells, effort)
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
