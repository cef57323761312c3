"""Runs where a new wheel is installed, as the `__main__` of a folder of models, and saves what they give.

It uses only the part of the API that every reduced wheel has.
"""

import pickle
from pathlib import Path

import ortlet

if __name__ == "__main__":
    print("kernels:", ortlet.cpu_info()["isa"])
    for model in sorted(Path(__file__).parent.glob("*.ort")):
        session = ortlet.InferenceSession(model)
        if model.with_suffix(".in").exists():
            results = session.run_with_ort_values(None, pickle.loads(model.with_suffix(".in").read_bytes()))
            model.with_suffix(".out").write_bytes(pickle.dumps([value for value in results if value.is_tensor()]))
            print("ran", model.name)
