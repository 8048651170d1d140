"""Train the models in grader/course/weights. Training requires PyTorch; inference does not."""
