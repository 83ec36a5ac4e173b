r"""Planted: fitting a forest outweighs making the data and predicting.

First: \.fit\(
"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

features = np.random.default_rng(0).random((10_000, 20))
labels = features.sum(axis=1) > 10
forest = RandomForestClassifier(60, random_state=0)
forest.fit(features, labels)
print(forest.predict(features[:100]).mean())
