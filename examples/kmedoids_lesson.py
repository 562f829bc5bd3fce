"""k-medoids, step by step. 一步一步学 k-medoids。

python examples/kmedoids_lesson.py
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np

from xpcluster import KMeans, KMedoids, pairwise_distances, plot

# ---- Edit this block: a row for each sample, a column for each feature. The last row lies far out. ----
# ---- 在这里换成你的数据：每行一个样本，每列一个特征。最后一行离其他点很远。 ----
DATA = """
1 2
2 1
2 2
2 3
3 2
7 7
8 6
8 7
8 8
9 7
8 19
"""
K = 2  # How many clusters. 聚成几类。
METRIC = "manhattan"  # Or "euclidean", "cosine", ... 也可以换成其他距离。
# ------------------------------------------------------------------------------------------------------

X = np.loadtxt(DATA.splitlines(), ndmin=2)

# Step 1. Measure the distance between every two rows.
# Why: a medoid is one of the rows, so this table is all that the method needs, and any distance will do.
# 第 1 步：算出每两行之间的距离。
# 为什么：中心点本身就是某一行，所以有这张距离表就够了，任何距离都可以用。
D = pairwise_distances(X, metric=METRIC)


# Step 2. Say what a choice of medoids costs: the sum of each row's distance to the nearest of them.
# Why: distances are not squared, so one far row cannot outweigh all the others.
# 第 2 步：定义代价，即每一行到最近中心点的距离之和。
# 为什么：距离不取平方，个别很远的点就不会压过其余所有点。
def cost(medoids: list[int]) -> float:
    return float(D[:, medoids].min(axis=1).sum())


# Step 3. Start from any K rows.
# Why: the swaps will mend a poor start. (PAM's own start, BUILD, adds the most useful row K times.)
# 第 3 步：任取 K 行作为起点。
# 为什么：起点不好也没关系，后面的交换会纠正它。（PAM 自己的 BUILD 步骤是每次加入最有用的一行。）
medoids = list(range(K))

while True:
    print(f"medoids, rows 中心点所在行 {[row + 1 for row in medoids]}: cost 代价 {cost(medoids):g}")

    # Step 4. Try every swap of one medoid for another row, and find the best.
    # Why: a mean can slide anywhere, but a medoid can only jump from row to row.
    # 第 4 步：尝试把每个中心点换成其他每一行，找出最好的一次交换。
    # 为什么：均值可以连续移动，而中心点只能从一行跳到另一行。
    swaps = itertools.product(range(K), range(len(X)))
    best = min(([*medoids[:slot], row, *medoids[slot + 1 :]] for slot, row in swaps), key=cost)

    # Step 5. Make it if it lowers the cost, and else stop.
    # Why: the cost falls each time, so this must end, at medoids that no single swap improves.
    # 第 5 步：能降低代价就交换，否则停止。
    # 为什么：代价每次都在下降，所以必定会结束；此时任何一次交换都不能再改进。
    if cost(best) >= cost(medoids):
        break
    medoids = best

# Step 6. Let the library do it, and compare with k-means.
# Why: the library prices all swaps at once, which is far quicker. Note how the far row drags a mean, but no medoid.
# 第 6 步：交给库来完成，并与 k-means 对比。
# 为什么：库会一次算出所有交换的代价，快得多。注意：远处的点会拖走均值，却拖不动中心点。
model = KMedoids(K, metric=METRIC, random_state=0).fit(X)
means = KMeans(K, random_state=0).fit(X)
print(f"library 库: cost 代价 {model.inertia_:g}")
print("medoids 中心点:", sorted(model.cluster_centers_.tolist()))
print("means 均值:", sorted(means.cluster_centers_.round(2).tolist()))

_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, fitted in zip(axes, (model, means), strict=True):
    plot.scatter(X, fitted, ax=ax, first=1).set_title(type(fitted).__name__)
plt.show()
