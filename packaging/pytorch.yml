# Only for `./dev bench`: PyTorch exports the benchmark models, and is the peer for training.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.10=cpu*
  - torchvision=*=cpu*
  - transformers=5.17
  - onnx=1.21
  - onnxscript=0.5.6
  - numpy
