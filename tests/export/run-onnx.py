"""Runs an ONNX file over a text archive, from stdin to stdout.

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
        (output,) = session.run(["output"], {"features": features})
        print(key.strip(), "[")
        numpy.savetxt(sys.stdout, output, fmt="%.9g")
        print("]")


if __name__ == "__main__":
    main()
