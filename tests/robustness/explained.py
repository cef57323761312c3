"""Where ortlet knowingly differs from both oracles. Each pattern matches the start of a trial and its disagreement."""

EXPLAINED = [
    # ONNX's specification forbids these graphs, though neither oracle checks. ortlet refuses them.
    r"ReverseSequence .*are not the first two",
    r"Attention .*qk_matmul_output_mode=(?![0-3];).*qk_matmul_output_mode from 0 to 3",
    # It leaves a cast undefined where a float is NaN or outside the integer's range.
    r"DynamicQuantizeLinear .*=(-?inf|nan)",
    r"Shrink .*bias=(nan|-?inf|-?3e\+38|-?1000000000\.0);.*; u?int\d+\[",
    r"Pow .*; int\d+\[.*: \[(2147483647|9223372036854775807)\b.*not \[-(2147483648|9223372036854775808)\b",
    r"\w+Window .*output_datatype=([2-7]|12|13);.*=1;",  # a symmetric window of one point is 0 / 0
    # A peak that is 1 but for rounding is truncated to an integer.
    r"\w+Window .*output_datatype=([2-7]|12|13);.*: 1 of \d+: \[[01]\], not \[[01]\]",
    # ortlet gives a number where the oracles pass through infinity and end with NaN.
    r"Gelu .*=-inf.*not \[nan",  # the function's limit
    r"Celu .*alpha=(nan|-?inf|-?0\.0).*not \[nan",  # a positive input is the result, whatever alpha is
    r"Attention .*scale=(3e\+38|1000000000\.0);.* float16\[.*not \[nan",  # it computes float16 in float32
    # ortlet gives NaN, as the function body in the specification does, where the oracles give the limit.
    r"LogSoftmax .*=inf;.*: \[nan.*not \[-inf",
]
