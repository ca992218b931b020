"""Runs an ONNX file over a text archive, from stdin to stdout.

With a batch axis, each utterance runs between two others that are made from it.

    run-onnx.py MODEL
"""

import sys

import numpy
import onnxruntime


def main() -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[1], options)
    for entry in sys.stdin.read().split("]")[:-1]:
        key, rows = entry.split("[")
        features = numpy.loadtxt(rows.strip().splitlines(), dtype=numpy.float32, ndmin=2)
        if len(session.get_inputs()[0].shape) == 3:
            batch = numpy.stack([features[::-1], features, -features])
            output = session.run(["output"], {"features": batch})[0][1]
        else:
            (output,) = session.run(["output"], {"features": features})
        print(key.strip(), "[")
        numpy.savetxt(sys.stdout, output, fmt="%.9g")
        print("]")


if __name__ == "__main__":
    main()
