"""The default estimator: heat maps of the landmarks, from an encoder's features.

`views` shows the network pictures, which `framing` chooses for training. `heads` learns linear maps from a cell's
features to each landmark's heat and offset. `links` learns which landmarks move together, and `decoding` chooses
their places jointly. `guide` joins those for one image, and `learning` trains and tries it.
Lengths are in cells of the encoder's grid, unless they say otherwise.
"""
