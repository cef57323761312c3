"""Every file that onnxruntime wrote gives the outputs that onnxruntime computed from its source."""

import pytest
from tests import corpus
from tests.api.option_sets import OPTION_SETS, options_for

import ortlet


@pytest.mark.filterwarnings("error:this model does not make the size")  # a guess would hold on some processors only
@pytest.mark.parametrize("given_as", ["path", "bytes"])
@pytest.mark.parametrize("replay", [True, False], ids=["replayed", "as-stored"])
@pytest.mark.parametrize("file", corpus.files(), ids=str)
def test_expected_outputs(file, replay, given_as):
    options = ortlet.SessionOptions()
    options.add_session_config_entry("session.enable_saved_runtime_optimizations", str(int(replay)))
    session = ortlet.InferenceSession(file.path if given_as == "path" else file.path.read_bytes(), options)
    assert replay or session.stats().replayed == 0
    for _ in ("planned", "cached"):
        file.case.check(session.run(file.case.output_names, file.case.inputs))


@pytest.mark.parametrize("option_set", OPTION_SETS)
@pytest.mark.parametrize("case", corpus.CASES)
def test_options_change_no_output(case, option_set, tmp_path):
    for file in corpus.files(case):
        session = ortlet.InferenceSession(file.path, options_for(option_set, tmp_path))
        for _ in ("planned", "cached"):
            file.case.check(session.run(file.case.output_names, file.case.inputs))
        session.end_profiling()
