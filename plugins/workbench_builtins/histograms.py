import numpy as np


def orientation_histograms(image):
    d, a = np.gradient(image[..., 0])
    t = np.arange(8) * np.pi / 4
    return np.maximum(d[..., None] * np.cos(t) + a[..., None] * np.sin(t), 0).astype(np.float32)
