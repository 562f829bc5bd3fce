"""Cluster Fisher's Iris, and score the clusters against the species. For the data, `pip install scikit-learn`."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris

from xpcluster import KMeans, KMedoids, adjusted_rand_score, matched_accuracy, plot

iris = load_iris()
for model in (KMeans(3, random_state=0), KMedoids(3, random_state=0), KMeans(3, metric="cosine", random_state=0)):
    labels = model.fit_predict(iris.data)
    accuracy, index = matched_accuracy(iris.target, labels), adjusted_rand_score(iris.target, labels)
    print(f"{model}: {accuracy:.1%} in their species' cluster, adjusted Rand index {index:.2f}")

# The species differ more in shape than in size, which is why the angle does best.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.scatter(iris.data, iris.target_names[iris.target], ax=left).set_title("Species")
plot.scatter(iris.data, model, ax=right).set_title("Clusters, by cosine")
plt.show()
