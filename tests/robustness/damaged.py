"""Loads and runs damaged copies of sound files. Each must work, or raise an OrtletError that is no InternalError."""

from collections import defaultdict
from random import Random
from typing import NamedTuple

from tests import corpus
from tests.robustness import campaign
from tests.robustness.edits import Anatomy, damage_blindly

import ortlet
from ortlet.format.checksum import MARK
from ortlet.format.reader import is_ort


class Original(NamedTuple):
    name: str
    data: bytes
    feeds: dict


def corpus_files():
    return [Original(str(file), file.path.read_bytes(), file.case.inputs) for file in corpus.files()]


def corpus_sources():
    """A session converts these itself."""
    return [Original(f"{case}/model.onnx", case.onnx_path.read_bytes(), case.inputs) for case in corpus.CASES.values()]


def operator_files():
    """Two examples of each operator. The mark of their checksums is wiped, or no damage would get past it."""
    from tests.robustness.examples import all_examples, by_operator  # only here, since 32-bit Arm has no onnx

    import ortlet_full

    originals = []
    for group in by_operator(all_examples()):
        for name, model, feeds in Random(0).sample(group, min(2, len(group))):
            try:
                data = ortlet_full.convert_to_bytes(model)
            except ortlet.OrtletError:
                continue
            originals.append(Original(name, data.replace(MARK, bytes(len(MARK)), 1), feeds))
    return originals


def attempts_on(originals):
    texts = defaultdict(set)
    anatomies = {name: Anatomy(data) for name, data, _ in originals if is_ort(data)}
    for anatomy in anatomies.values():
        for kind, found in anatomy.texts.items():
            texts[kind].update(found)
    vocabulary = {kind: sorted(found) for kind, found in texts.items()}

    def attempt(trial):
        random = Random(trial.number)
        name, sound, feeds = random.choice(originals)
        blindly = random.random() < 0.25 or name not in anatomies
        data, how = damage_blindly(sound, random) if blindly else anatomies[name].damage(random, vocabulary)
        trial.note(subject=f"{name}: {how}")
        try:
            session = trial.session(data)
        except ortlet.OrtletError:
            return "refused at load"
        repr([session.get_inputs(), session.get_outputs(), session.get_modelmeta().custom_metadata_map])
        try:
            trial.run(session, feeds)
        except ortlet.OrtletError:
            return "refused when run"
        return "ran"

    return attempt


ORIGINALS = {"corpus": corpus_files, "operators": operator_files, "onnx": corpus_sources}

if __name__ == "__main__":
    parser = campaign.make_parser(__doc__, 100_000)
    parser.add_argument("originals", choices=ORIGINALS, help="the corpus, a file for each operator, or ONNX sources")
    args = parser.parse_args()
    campaign.main(attempts_on(ORIGINALS[args.originals]()), args)
