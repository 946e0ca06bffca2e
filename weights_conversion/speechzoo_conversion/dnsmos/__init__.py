"""DNSMOS, from the two ONNX files of its authors."""
