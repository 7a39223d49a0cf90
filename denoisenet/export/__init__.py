"""Writes a model as a file that runs without denoisenet. `exporter.export` is the way in."""

FORMATS = ("saved_model", "litert", "onnx")
