"""A neural network as the segmenter. Training needs PyTorch; scoring only ONNX Runtime."""
