"""Following individuals through the frames of a video.

`registration` carries points from one frame to the next, and `individual` decides when that and a cheap fit are
enough. `tracker` keeps several individuals apart in one pass, and searches for those that are lost or new. What
it remembers is in `state`, so that `legs` can cut a pass into jobs. `anchors` runs passes both ways from a person's
frames. `flags` marks what a person should look at, and `choosing` picks the frames to annotate first.
Lengths are in radii (`geometry.footprint.radius`) unless they say otherwise.
"""

from workbench.tracking.anchors import Tracked, anchors_of, track
from workbench.tracking.choosing import most_different
from workbench.tracking.flags import Flag, flags_of
from workbench.tracking.state import Anchor

__all__ = ["Anchor", "Flag", "Tracked", "anchors_of", "flags_of", "most_different", "track"]
