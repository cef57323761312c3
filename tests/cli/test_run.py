"""`ortlet run`, and the ways to give inputs."""

import json
from pathlib import Path

import numpy as np
import pytest
from tests import corpus

RELU = "(float[N, 2] x) => (float[N, 2] y) { y = Relu(x) }"
PAIR = "(float[N] a, float[N] b) => (float[N] s, float[N] p) { s = Add(a, b) p = Mul(a, b) }"


def test_shows_inputs_and_outputs(ortlet, save):
    np.save("x.npy", np.float32([[-1, 0.5], [3, np.inf]]))
    assert ortlet.lines("run", save(RELU), "-i", "x.npy") == [
        "Inputs",
        "x tensor(float) [2, 2] x.npy",
        "Outputs",
        "y tensor(float) [2, 2]",
        "0 0.5 3 inf",
        "1 of 4 values are NaN or infinite",
    ]


def test_summarizes_a_long_output(ortlet, save):
    np.save("x.npy", np.float32([0, 1, 2, 3, 4, 5, 11, 7, 8, 9, 10, 6]).reshape(6, 2))
    assert ortlet.lines("run", save(RELU), "-i", "x.npy", "--top", "2")[-4:] == [
        "0 1 2 3 4 5 11 7 8 9 ...",
        "min 0, mean 5.5, max 11 at index 6",
        "index 6 11",
        "index 10 10",
    ]


@pytest.mark.parametrize("flags", [[], ["--no-replay", "--threads", "1"]])
def test_a_test_case_serves_as_inputs(ortlet, flags):
    file = corpus.CASES["conv_bn_act"].file("runtime")
    ortlet.lines("run", file.path, "-i", file.path.with_name("io.npz"), "-o", "out.npz", *flags)
    file.case.check(dict(np.load("out.npz")))


@pytest.mark.parametrize(
    "words",
    [
        ["-i", "both.npz"],
        ["-i", "a=a.npy", "-i", "b=b=2.npy"],
        ["-i", "a=both.npz", "--input", "b=[3, 4]"],
    ],
)
def test_ways_to_give_inputs(ortlet, save, words):
    a, b = np.float32([1, 2]), np.float32([3, 4])
    np.savez_compressed("both.npz", a=a, b=b)
    np.save("a.npy", a)
    np.save("b=2.npy", b)
    ortlet.lines("run", save(PAIR), *words, "--fetch", "p", "-o", "p.npy")
    assert np.load("p.npy").tolist() == [3, 8]


@pytest.mark.parametrize(
    ("words", "shape"),
    [([], 1), (["--dim", "N=5000"], 5000), (["--shape", "a=3", "--shape", "b=[3]"], 3), (["-i", "a=[1, 2]"], 2)],
)
def test_generated_shapes(ortlet, save, words, shape):
    assert f"b tensor(float) [{shape}] generated" in ortlet.lines("run", save(PAIR), *words)


STRIDED = """(float[N, 1, H, W] x) => (float[N, 2, H, W] y) <float[4] twice = {1, 1, 2, 2}> {
    small = MaxPool <kernel_shape = [1, 1], strides = [2, 2]> (x)
    large = Resize(small, , twice)
    y = Concat <axis = 1> (x, large)
}"""


@pytest.mark.parametrize("command", [["run"], ["bench", "-n", "1"]])
@pytest.mark.parametrize(("words", "shape"), [([], "[1, 1, 32, 32]"), (["--dim", "H=6"], "[1, 1, 6, 32]")])
def test_sizes_that_work_are_found(ortlet, save, command, words, shape):
    lines = ortlet.lines(*command, save(STRIDED), *words)
    assert lines[1] == f"x tensor(float) {shape} generated at sizes that work (see --shape)"


@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_failure_on_generated_inputs_names_the_flags(ortlet, save, command):
    status, out, err = ortlet(command, save(STRIDED), "--dim", "H=5")
    assert status == 1 and "[1, 1, 5, 1]" in out and "Concat" in err
    assert "'x' generated: give sizes with --dim or --shape, or values with --input" in err


@pytest.mark.parametrize("words", [["-i", "[[[[1]]]]"], ["--fetch", "z"]])
def test_other_failures_do_not_blame_generated_inputs(ortlet, save, words):
    assert "--shape" not in ortlet.message("run", save(STRIDED), *words)


@pytest.mark.parametrize("declared", ["float", "float16"])
@pytest.mark.parametrize("values", [[[0.1, -2.0]], 0.1, []])
def test_an_unnamed_array_of_doubles(ortlet, save, declared, values):
    np.savez("x.npz", values)
    Path("x.npz").rename("X.NPZ")
    shape = str(list(np.shape(values))).replace("[]", "").replace("0", "N")
    model = save(f"({declared}{shape} x) => ({declared}{shape} y) {{ y = Identity(x) }}")
    assert ortlet.lines("run", model, "-i", "X.NPZ", "-o", "y.npy")[1].endswith("X.NPZ, converted from double")
    np.testing.assert_array_equal(
        np.load("y.npy"), np.array(values, "f4" if declared == "float" else "f2"), strict=True
    )


@pytest.mark.parametrize("shape", ["x=3,2", "3x2", "x=(3, 2)", "3X2"])
def test_ways_to_write_a_shape(ortlet, save, shape):
    assert "y tensor(float) [3, 2]" in ortlet.lines("run", save(RELU), "--shape", shape)


@pytest.mark.parametrize("name", ["float", "double", "float16", "uint8", "int8", "int32", "int64", "bool", "string"])
def test_generates_every_common_type(ortlet, save, name):
    ortlet.lines("run", save(f"({name}[2, 3] x) => ({name}[2, 3] y) {{ y = Identity(x) }}"), "-o", "y.npy")
    y = np.load("y.npy")
    assert y.shape == (2, 3)
    assert y.astype(bool).any()


def test_the_seed_decides_the_numbers(ortlet, save):
    model = save(RELU)
    assert ortlet("run", model) == ortlet("run", model, "--seed", "0") != ortlet("run", model, "--seed", "1")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-i", "a=absent.npy"], "absent.npy: No such file"),
        (["-i", "a=whole.npy"], "input 'a' is a tensor(float), but whole.npy holds int16"),
        (["-i", "a=[[1]]"], "input 'a' has shape [1, 1]"),
        (["-i", "a=[1,"], "not valid JSON"),
        (["-i", "a=[1]", "-i", "a=[2]"], "'a' is given twice"),
        (["-i", "c=doubles.npy"], "no input 'c'; it has 'a', 'b'"),
        (["-i", "doubles.npy"], "put NAME= before doubles.npy"),
        (["-i", "others.npz"], "no input 'c'"),
        (["-i", "a=others.npz"], "others.npz has no array 'a'; it has 'c', 'd'"),
        (["-i", "a=photo.jpg"], "photo.jpg, for input 'a': it is not a NumPy, WAV, JSON, JPEG"),
        (["-i", "a=cut.NPY"], "cut.NPY is not a .npy or .npz file"),
        (["--dim", "M=2"], "'M' is not among the dimensions to generate: 'N'"),
        (["-i", "a=[1]", "-i", "b=[1]", "--dim", "M=2"], "give a whole shape with --shape"),
        (["--shape", "c=2"], "'c' is not among the generated inputs: 'a', 'b'"),
        (["--dim", "N=99999999999"], "too large"),
        (["--fetch", "q"], "no output 'q'; it has 's', 'p'"),
        (["-o", "out.npy"], "name a .npz file"),
        (["-o", "absent/out.npz"], f"{Path('absent/out.npz')}: No such file"),
    ],
)
def test_mistakes(ortlet, save, words, message):
    np.save("doubles.npy", np.ones(1))
    np.save("whole.npy", np.ones(1, "i2"))
    Path("cut.NPY").write_bytes(b"\x93")
    np.savez("others.npz", c=1, d=2)
    Path("photo.jpg").write_bytes(b"\xff\xd8\xff")
    assert message in ortlet.message("run", save(PAIR), *words)


@pytest.mark.parametrize(
    "words", [["--dim", "N"], ["--dim", "N=-1"], ["--shape", "a=two"], ["--threads", "-1"], ["-o", "model.ort"]]
)
def test_malformed_options(ortlet, words):
    status, _, err = ortlet("run", "model.ort", *words)
    assert status == 2
    assert words[0] in err.splitlines()[-1]


def test_a_stray_argument_points_at_the_help_of_its_command(ortlet):
    status, _, err = ortlet("run", "model.ort", "rows.npy")
    assert status == 2
    assert "rows.npy; see `ortlet run --help`" in err


@pytest.mark.parametrize(("kind", "labels"), [("strings", ["no", "yes"]), ("int64s", [3, 7])])
def test_a_classifiers_maps_are_shown_ranked_and_saved(ortlet, save, kind, labels):
    attribute = f"classlabels_{kind} = {json.dumps(labels)}"
    output = f"seq(map({kind.removesuffix('s')}, float[]))"
    model = save(f"(float[N, 2] x) => ({output} p) {{ p = ai.onnx.ml.ZipMap <{attribute}> (x) }}")
    command, (first, second) = ("run", model, "-i", "[[0.4, 0.6], [1, 0]]"), map(repr, labels)
    assert ortlet.lines(*command)[-2:] == [f"{first}: 0.4, {second}: 0.6", f"{first}: 1, {second}: 0"]
    assert ortlet.lines(*command, "--top", "1", "-o", "p.npz")[-3:-1] == [f"{second}: 0.6", f"{first}: 1"]
    with np.load("p.npz") as saved:
        assert saved["keys:p"].tolist() == labels
        np.testing.assert_array_equal(saved["p"], np.float32([[0.4, 0.6], [1, 0]]))


def test_dumping_nodes(ortlet, save, tmp_path):
    model = save("(float[2] x) => (float[2] y) { a = Neg(x)  y = Relu(a) }")
    assert ortlet.lines("run", model, "-i", "[1, -2]", "--dump", "Neg", "--dump-to", "d")[-1] == "Dumped to d"
    assert np.load(tmp_path / "d" / "000002_Neg.outputs.npz")["0_a"].tolist() == [-1, 2]


@pytest.mark.parametrize(("words", "message"), [(["--dump-to", "d"], "needs --dump"), (["-i", "x="], "gives no file")])
def test_half_an_option_is_refused(ortlet, save, words, message):
    assert message in ortlet.message("run", save("(float[1] x) => (float[1] y) { y = Neg(x) }"), *words)
