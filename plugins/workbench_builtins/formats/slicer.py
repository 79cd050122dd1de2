"""3D Slicer's markups. They are recognised only so that the refusal can say what they are."""

from typing import NoReturn

from workbench.api import AnnotationFile, Format


class Slicer(Format):
    """3D Slicer's .fcsv and .mrk.json, which are refused: their points are in a 3-D scene, and not on an image."""

    name = "slicer"
    suffixes = (".fcsv", ".json")

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the file is a list of fiducials, or has Slicer's control points."""
        return file.path.suffix.lower() == ".fcsv" or (
            '"markups"' in file.text and '"controlPoints"' in file.text
        )

    def read(self, file: AnnotationFile) -> NoReturn:
        """Refuse the file. In a folder, it is passed over."""
        raise file.unrelated("holds 3-D points from Slicer; only 2-D points on images can be read")
