r"""Planted: of three steps in OpenCV, the bilateral filter takes nearly all the time.

First: bilateralFilter
Never: for a lock
"""

import cv2
import numpy as np

image = np.random.default_rng(0).integers(0, 255, (900, 900, 3), np.uint8)
for _ in range(12):
    smooth = cv2.bilateralFilter(image, 21, 75, 75)
    small = cv2.resize(smooth, (200, 200))
    cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
