"""Finding the examples that can be neither trained on nor scored."""

from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.geometry.pose import object_size
from workbench.model.training.crops import overlaps
from workbench.parallel import Progress, map_on_cores


def without_bad(
    images: ImageSet, progress: Progress, keep_outside: bool = False
) -> tuple[ImageSet, list[str]]:
    """The usable examples, and a note on each of the others. Raises if none is usable.

    With `keep_outside`, an example whose points miss its image counts as usable.
    """

    def fault_of(index: int) -> str:
        progress(0.0, "Reading images")
        example = images[index]
        try:
            height, width = images.pixels(example).shape[:2]
        except WorkbenchError as error:
            return str(error)
        if not keep_outside and not overlaps(example.truth, (height, width)):
            return f"The landmarks of {example.key} lie outside its {width}×{height} image."
        if object_size(example.truth) < 1:
            return f"The landmarks of {example.key} are all in one place."
        return ""

    found = map_on_cores(fault_of, range(len(images)))
    faults: dict[Key, str] = {each.key: fault for each, fault in zip(images, found, strict=True) if fault}
    if faults and len(faults) == len(images):
        raise WorkbenchError(found[0])
    usable = images.subset(example for example in images if example.key not in faults)
    return usable, [f"Left out: {fault}" for fault in faults.values()]
