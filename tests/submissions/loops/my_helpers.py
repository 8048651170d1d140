import numpy as np


def to_float64(x):
    return np.array(x, dtype=np.float64)


def apply_linear(x, w):
    x = to_float64(x)
    w = to_float64(w)
    result = np.zeros((*x.shape[:-1], w.shape[1]))
    for row_index in np.ndindex(x.shape[:-1]):
        result[row_index] = np.dot(x[row_index], w)
    return result


def compute_mean(numbers):
    running_sum = 0.0
    for number in numbers:
        running_sum += float(number)
    return running_sum / len(numbers)


def find_argmax(numbers):
    max_index = 0
    for i in range(len(numbers)):
        if numbers[i] > numbers[max_index]:
            max_index = i
    return max_index


def expand_mask(mask, shape):
    if mask is None:
        mask = True
    return np.broadcast_to(mask, shape)


def append_rows(cache, new_rows):
    result = np.zeros((*cache.shape[:-2], cache.shape[-2] + new_rows.shape[-2], cache.shape[-1]))
    for batch_index in np.ndindex(new_rows.shape[:-2]):
        result[batch_index] = list(cache[batch_index]) + list(new_rows[batch_index])
    return result
