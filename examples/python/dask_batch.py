"""Classify many pictures on a local Dask cluster: dask_batch.py digits.so pictures.npy

The pictures are float32 of shape [N, 1, 8, 8]. A model travels to a worker as its path and options, so on a cluster of
several machines the library must be at the same path on each.
"""

import sys

import ingot
import numpy as np
from distributed import Client, LocalCluster

BATCH = 16


def classify(pictures: np.ndarray, model: ingot.Model) -> list[int]:
    return [int(model.run({"image": picture[np.newaxis]})[0].argmax()) for picture in pictures]


if __name__ == "__main__":
    library, pictures = sys.argv[1], np.load(sys.argv[2])
    batches = [pictures[start : start + BATCH] for start in range(0, len(pictures), BATCH)]
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        # The workers are the parallelism, so each gets one thread. Scattering loads the model once in each.
        model = client.scatter(ingot.load(library, threads=1), broadcast=True)
        for digits in client.gather(client.map(classify, batches, model=model)):
            print(*digits)
