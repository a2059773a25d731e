# Only for `./dev bench peers`, `./dev fuzz layers` and `./dev published`. PyTorch exports models, is the peer for
# training, and judges built layers; ONNX Runtime converts and judges the exports; scikit-image brings photographs.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch=2.10=cpu*
  - torchvision=*=cpu*
  - transformers=5.17
  - timm
  - onnx=1.21
  - onnxscript=0.5.6
  - onnxruntime=1.24=*cpu*
  - scikit-image
  - numpy
  - pip
