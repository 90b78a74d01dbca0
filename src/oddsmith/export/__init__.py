"""A model in another language: SQL, ONNX, PMML or the calculator. Each is an `Algebra`."""
