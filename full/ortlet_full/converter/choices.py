"""The choices that conversion offers. The command line needs them before it is worth importing onnx."""

STYLES = ("fixed", "runtime")
LEVELS = ("disable", "basic", "extended", "layout", "all")  # the last three are alike: layout needs no pass here
