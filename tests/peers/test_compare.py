"""The comparison itself, on a suite of our own."""

from tests.peers.compare import compare, run_suite
from tests.peers.recorder import read_outcomes

SUITE = """
import socket, unittest
import onnx.parser, onnxruntime

MODEL = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]> g (float x) => (float y) { y = Neg(x) }')

class Test(unittest.TestCase):
    def open(self):
        return onnxruntime.InferenceSession(MODEL.SerializeToString())

    def test_both(self):
        self.open()

    def test_only_theirs(self):
        with self.subTest():
            assert "ortlet" not in type(self.open()).__module__, "another runtime"

    def test_neither(self):
        assert not self.open()

    def test_no_session(self):
        pass

    def test_download(self):
        self.open()
        socket.getaddrinfo(None, 0)
"""


def test_only_what_opens_a_session_and_passes_on_onnxruntime_counts(tmp_path):
    (tmp_path / "test_peer.py").write_text(SUITE)
    files = tmp_path / "theirs.jsonl", tmp_path / "ours.jsonl"
    for choice in ["-k", "both"], []:
        assert run_suite(tmp_path, "onnxruntime", files[0], [f"--unless-in={files[0]}", *choice])
    assert len(files[0].read_text().splitlines()) == 5  # none ran twice
    assert run_suite(tmp_path, "ortlet", files[1], [f"--if-counted-in={files[0]}"])
    theirs, ours = map(read_outcomes, files)

    (failure, summary), is_expected = compare(theirs, ours, {})
    assert failure.startswith("FAILED test_peer.py::Test::test_only_theirs") and "another runtime" in failure
    assert summary.startswith("ortlet passes 1 of the 2 tests") and not is_expected
    assert compare(theirs, ours, {"test_only_theirs": "why"})[1]
    assert not compare(theirs, ours, {"test_only_theirs": "why", "test_both": "no longer"})[1]
    assert not compare(theirs, {}, {})[1]
