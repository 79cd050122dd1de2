"""All that a plugin imports: the hook, the contracts, the value types and shared mathematics."""

from workbench.contracts.component import API_VERSION, Arrays, Component, Preset, hookimpl
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Contour, Scheme
from workbench.errors import WorkbenchError
