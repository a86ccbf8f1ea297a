"""Prints what examples/nearest_neighbour should."""

import gzip

import numpy as np


def read(name, header_bytes, *shape):
    with gzip.open(f"/usr/share/datasets/fashion-mnist/{name}-ubyte.gz") as file:
        return np.frombuffer(file.read(header_bytes + np.prod(shape))[header_bytes:], np.uint8).reshape(shape)


known = read("train-images-idx3", 16, 5000, 784).astype(np.int16)
nearest = [np.abs(known - query).sum(1, np.int32).argmin() for query in read("t10k-images-idx3", 16, 200, 784)]
print((read("train-labels-idx1", 8, 5000)[nearest] == read("t10k-labels-idx1", 8, 200)).sum(), "of 200 right")
