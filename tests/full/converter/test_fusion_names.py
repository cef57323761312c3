from collections import Counter

from ortlet.optimize.actions import OPTIMIZERS, patterns_of
from ortlet_full.converter.fusion_names import describe_fusions


def test_actions_of_one_kind_are_counted_together():
    counts = Counter({"2DQ": 75, "drop": 1, "drop_no_int16_support_and_positive_scale": 3, "Gelu": 2})
    assert describe_fusions(counts) == [
        "Add or Mul on integers x75 (QDQSelectorActionTransformer)",
        "moving or picking of elements on integers x4 (QDQSelectorActionTransformer)",
        "Gelu x2 (GatedActivationFusion)",
    ]


def test_only_the_names_of_functions_are_shown_as_they_are():
    actions = {action for name in OPTIMIZERS for pattern in patterns_of(name) for action in pattern.actions}
    lines = {action: describe_fusions(Counter([action])) for action in actions}
    assert all(len(found) == 1 for found in lines.values())
    unexplained = {action for action, (line,) in lines.items() if line.startswith(f"{action} x1")}
    assert unexplained == {"FastGelu", "Gelu", "HardSwish", "LogSoftmax", "Swish"}
