"""Compile an ONNX model into one native library, and run it."""

from ingot._compile import compile, inspect
from ingot._error import Error
from ingot._model import Model, Port, load
from ingot._verify import Verification, verify

__all__ = ["Error", "Model", "Port", "Verification", "compile", "inspect", "load", "verify"]
