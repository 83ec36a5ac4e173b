r"""Planted: a command imports scikit-learn, and then does next to nothing.

First: [Ii]mport.*sklearn
Never: _call_with_frames_removed|builtin_exec|importlib
"""

import sklearn.linear_model

print(sklearn.linear_model.LinearRegression())
