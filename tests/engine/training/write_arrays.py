"""Usage: write_arrays.py FOLDER. Writes one small data set in each form that NumPy and IDX files take."""

import gzip
import os
import sys

import numpy as np

os.chdir(sys.argv[1])
x, y = np.arange(6.0).reshape(3, 2), np.array([1, 0, 1])
np.savez("stored.npz", x, y)
np.savez_compressed("deflated.npz", X=x, y=y)
np.savez("split.npz", x_train=x[:2], y_train=y[:2], x_test=x[2:], y_test=y[2:])
np.savez("odd.npz", questions=x, answers=y)
np.savez("holed.npz", x=np.where(x == 2, np.nan, x), y=y)
np.save("x.npy", np.asfortranarray(x))
np.save("y.npy", y)
np.save("table.npy", np.column_stack([x, y]))
for name, array in {"few-images-idx3-ubyte.gz": x.reshape(3, 1, 2), "few-labels-idx1-ubyte.gz": y}.items():
    with gzip.open(name, "wb") as file:
        file.write(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype("u1").tobytes())
