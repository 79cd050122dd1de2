"""The colours in which individuals are drawn."""

# Okabe and Ito's, which people with any common colour blindness can tell apart.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00", "#0072b2")
