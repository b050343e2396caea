"""Hand a learned kernel to scikit-learn's SVM, on a problem that its own kernel cannot solve."""

import numpy as np
from sklearn.svm import SVC

import fourierswarm as fs

x = np.random.default_rng(0).standard_normal((1500, 15))
y = x[:, 0] * x[:, 1] > 0
kernel = fs.ParticleFeatures(128, random_state=0).fit(x[:500], y[:500]).kernel_

scores = {
    name: SVC(kernel=choice).fit(x[:500], y[:500]).score(x[500:], y[500:])
    for name, choice in (("rbf", "rbf"), ("learned", kernel))
}
print(scores)
