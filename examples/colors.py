"""Redraw a picture in 16 colours: each pixel is a row of red, green and blue, and takes its centre's colour.

python examples/colors.py [picture]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

from xpcluster import KMeans

path = sys.argv[1] if sys.argv[1:] else get_sample_data("grace_hopper.jpg", asfileobj=False)
picture = np.asarray(Image.open(path).convert("RGB"))
pixels = picture.reshape(-1, 3)  # Bytes are read as they are, with no copy in floats.

model = KMeans(16, random_state=0).fit(pixels)
redrawn = model.cluster_centers_.round().astype(np.uint8)[model.labels_].reshape(picture.shape)
error = (model.inertia_ / pixels.size) ** 0.5
print(f"{len(pixels):,} pixels in 16 colours; a channel is off by about {error:.0f} of 255")

for ax, image in zip(plt.subplots(1, 2, layout="constrained")[1], (picture, redrawn), strict=True):
    ax.imshow(image)
    ax.set_axis_off()
plt.show()
