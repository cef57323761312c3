"""Inputs from pictures, sound and JSON files, and names for classes. A reduced wheel has these only if asked."""

from ortlet.cli.media.classes import add_label_options, top_classes
from ortlet.cli.media.files import finish_inputs, read_inputs
from ortlet.cli.media.pictures import add_picture_options

__all__ = ["add_label_options", "add_picture_options", "finish_inputs", "read_inputs", "top_classes"]
