# Only for `./dev bench peers` and `./dev fuzz layers`: PyTorch exports the benchmark models, is the peer for training,
# and judges built layers.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.10=cpu*
  - torchvision=*=cpu*
  - transformers=5.17
  - onnx=1.21
  - onnxscript=0.5.6
  - numpy
