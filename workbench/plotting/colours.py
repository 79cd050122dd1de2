"""The colours and markers of groups."""

NEUTRAL = "#8c8c8c"
"""A grey for what is only there for reference. It shows on white and on a dark theme."""

# Okabe and Ito's colours, which stay distinct with every common kind of colour blindness. Their yellow is too
# pale for white paper, and their black too dark for the window.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_MARKERS = "os^Dv<P"  # one more than the colours, so that 42 groups each have a pair of their own


def group_colour(index: int) -> str:
    """The colour of the group at this place in natural order, from a palette that is safe for the colour-blind.

    There are six, and then they repeat, so give more groups a marker or a line style too.
    """
    return _COLOURS[index % len(_COLOURS)]


def group_marker(index: int) -> str:
    """The matplotlib marker of the group at this place in natural order."""
    return _MARKERS[index % len(_MARKERS)]
