"""k-means, step by step. 一步一步学 k-means。

python examples/kmeans_lesson.py
"""

import matplotlib.pyplot as plt
import numpy as np

from xpcluster import KMeans, choose_k, plot, silhouette_score

# ---- Edit this block: a row for each sample, a column for each feature. ----
# ---- 在这里换成你的数据：每行一个样本，每列一个特征。 ----
DATA = """
1.0 1.0
1.2 0.8
1.5 1.3
0.8 1.2
5.0 4.0
5.3 4.2
4.8 3.8
5.5 4.5
9.0 2.0
9.3 2.4
8.8 1.8
9.5 2.2
"""
K = 3  # How many clusters. 聚成几类。
# ---------------------------------------------------------------------------

X = np.loadtxt(DATA.splitlines(), ndmin=2)

# Step 1. Standardize: give each column mean 0 and standard deviation 1.
# Why: distance adds up all columns, so one with large numbers would otherwise decide alone.
# 第 1 步：标准化，使每列均值为 0、标准差为 1。
# 为什么：距离由各列相加而来，不标准化时，数值大的那一列会独自决定结果。
mean, deviation = X.mean(axis=0), np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
Z = (X - mean) / deviation

# Step 2. Pick K rows as the first centres.
# Why: the method only improves centres, so it needs some. The first rows are a poor pick, which shows it at work.
# 第 2 步：选 K 行作为初始中心。
# 为什么：这个方法只会改进已有的中心。这里故意取最前面几行，起点差，才看得清改进的过程。
centers, labels = Z[:K].copy(), None

for iteration in range(1, 101):
    # Step 3. Give each row to its nearest centre.
    # Why: with the centres fixed, that makes the cost, the sum of squared distances, as low as it can be.
    # 第 3 步：把每一行分给最近的中心。
    # 为什么：中心不动时，这样分能使代价（距离平方和）最小。
    squares = ((Z[:, None] - centers) ** 2).sum(axis=2)
    before, labels = labels, squares.argmin(axis=1)
    print(f"iteration 迭代 {iteration}: cost 代价 {squares.min(axis=1).sum():.3f}")

    # Step 4. Stop if no row changed cluster.
    # Why: neither step can raise the cost, and now neither can lower it.
    # 第 4 步：没有任何一行换类，就停止。
    # 为什么：两步都不会使代价上升，而现在两步也都无法再降低它。
    if np.array_equal(before, labels):
        break

    # Step 5. Move each centre to the mean of its rows, and go back to step 3.
    # Why: with the clusters fixed, the mean is the point with the least sum of squared distances.
    # 第 5 步：把每个中心移到本类的均值处，再回到第 3 步。
    # 为什么：分类不变时，均值正是距离平方和最小的点。
    for cluster in np.unique(labels):
        centers[cluster] = Z[labels == cluster].mean(axis=0)

# Step 6. Let the library do it all.
# Why: the loop above ends in the nearest dip, which depends on the start. The library searches on from there.
# 第 6 步：交给库来完成。
# 为什么：上面的循环只会停在离起点最近的“低谷”，而库会继续搜索更好的结果。
model = KMeans(K, standardize=True, random_state=0).fit(X)
print(f"library 库: cost 代价 {model.inertia_:.3f}")
print("clusters 类别:", model.labels_ + 1)  # Python counts from 0. Python 从 0 开始编号。
print("centres 中心:", model.cluster_centers_.round(3).tolist())

# Step 7. Check the result, and K.
# Why: k-means always gives K clusters, whether or not they exist. A silhouette near 1 says that they do.
# 第 7 步：检验结果和 K。
# 为什么：不管数据里有没有类，k-means 总会给出 K 类。轮廓系数接近 1，才说明它们确实存在。
print(f"silhouette 轮廓系数: {silhouette_score(Z, model.labels_):.2f}")
choice = choose_k(Z, range(2, min(7, len(Z))), random_state=0)
print("best k 最佳 k:", choice.k)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.scatter(X, model, ax=left, first=1)
plot.elbow(choice, ax=right)
plt.show()
