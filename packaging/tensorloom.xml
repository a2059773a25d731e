<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <icon name="tensorloom"/>
    <glob pattern="*.onnx"/>
    <glob pattern="*.onnxtxt"/>
  </mime-type>
</mime-info>
