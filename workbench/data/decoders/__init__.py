"""One decoder for each kind of image file. All libraries but Pillow are imported on first use."""

from workbench.data.decoders.common import MAX_PIXELS, Decoder, Header, Hyperstack, Spacing
from workbench.data.decoders.dicom import Dicom, is_dicom_image
from workbench.data.decoders.pictures import Picture
from workbench.data.decoders.sleap_package import SleapPackage
from workbench.data.decoders.tiff import Tiff
from workbench.data.decoders.video import Video

__all__ = [
    "MAX_PIXELS",
    "Decoder",
    "Dicom",
    "Header",
    "Hyperstack",
    "Picture",
    "SleapPackage",
    "Spacing",
    "Tiff",
    "Video",
    "is_dicom_image",
]
