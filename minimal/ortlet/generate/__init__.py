"""Generates tokens with a language model, or with an encoder and a decoder. It needs no NumPy."""

from ortlet.generate.folder import ModelFolder
from ortlet.generate.generator import ContextFull, Generator
from ortlet.generate.sampler import Sampler

__all__ = ["ContextFull", "Generator", "ModelFolder", "Sampler"]
