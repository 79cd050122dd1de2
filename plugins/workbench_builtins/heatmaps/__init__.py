"""Landmarks from an encoder's features.

`views` shows the network pictures of an object. `heads` learns linear maps from a cell's features to each
landmark's heat map and offset. `decoding` chooses peaks jointly under the shape prior, and `guide` joins the
three into the cascade's first step. Lengths are in cells of the encoder's grid, unless they say otherwise.
"""
