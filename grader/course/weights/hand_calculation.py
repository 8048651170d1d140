"""The inputs of the lessons' hand calculations. Rows are "I", "love" and "learning"."""

import numpy as np

EMBEDDINGS = np.array([[0.2, 0.5, 0.1, 0.8], [0.9, 0.3, 0.7, 0.2], [0.4, 0.6, 0.5, 0.9]])

Q = np.array([[1.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]])
K = np.array([[0.0, 1.0, 1.0], [1.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
V = np.eye(3)

# The output of a second head for "learning".
SECOND_HEAD_OUTPUT = np.array([0.45, 0.10, 0.45])

RELU_INPUT = np.array([2.1, -0.3, 1.5, -1.2])

# The decoder's scores: already scaled, not yet masked.
MASKED_SCORES = np.array([[0.8, 0.5, 0.3], [0.6, 0.9, 0.4], [0.3, 0.7, 0.8]])

# Its keys are the first three columns of EMBEDDINGS.
CROSS_QUERY = np.array([0.5, 0.8, 0.3])

# The next-word distribution after the first two Arabic words.
NEXT_WORD_PROBABILITIES = {
    "أنا": 0.02,
    "أحب": 0.05,
    "التعلم": 0.85,
    "كتاب": 0.03,
    "بيت": 0.05,
}
