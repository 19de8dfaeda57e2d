"""Times bench/vision/vision beside ONNX Runtime on the CPU, and prints CSV in ms. Run it in the build folder.

It needs the onnx and onnxruntime packages. The peer gets the layers that the program lists, with random weights
and all of its optimisations. The contenders take turns, and each figure is the median of the turns' medians.
"""

import argparse
import csv
import os
import subprocess
import time
from statistics import median

import numpy as np
import onnxruntime
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

PROGRAM = "bench/vision/vision"
PHOTO = (1, 3, 224, 224)
WAYS = {"f32": [], "fast math": ["--fast-math"], "channels first": ["--channels-first"]}
PAUSE_SECONDS = 0.1  # for the last contender's threads to stop spinning


def output_of(arguments: list[str], threads: int) -> str:
    settings = os.environ | {"OPS_DEVICE": "cpu", "OPS_THREADS": str(threads)}
    return subprocess.run([PROGRAM, *arguments], env=settings, check=True, capture_output=True, text=True).stdout


class Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self.maps, self.channels = ["photo"], [PHOTO[1]]
        self.random = np.random.default_rng(0)

    def constant(self, values: object) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(values, np.float32), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def node(self, operator: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"t{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def weighted(self, x: str, shape: tuple[int, ...], operator: str, **attributes: object) -> str:
        weights = self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        bias = self.random.uniform(-0.1, 0.1, shape[0])
        return self.node(operator, x, self.constant(weights), self.constant(bias), **attributes)

    def add(self, layer: dict[str, str]) -> None:
        source, residual, channels, taps, stride, groups = (
            int(layer[name]) for name in ("input", "residual", "channels", "taps", "stride", "groups")
        )
        x, inputs = self.maps[source], self.channels[source]
        window = {"kernel_shape": [taps] * 2, "strides": [stride] * 2, "pads": [taps // 2] * 4}
        if layer["kind"] == "max":
            x = self.node("MaxPool", x, **window)
        elif layer["kind"] == "mean":
            x = self.node("GlobalAveragePool", x)
        elif layer["height"] == "1":  # the classifier, as PyTorch exports it
            x = self.weighted(self.node("Flatten", x), (channels, inputs), "Gemm", transB=1)
        else:
            x = self.weighted(x, (channels, inputs // groups, taps, taps), "Conv", group=groups, **window)
        if residual >= 0:
            x = self.node("Add", x, self.maps[residual])
        if layer["activation"] == "relu":
            x = self.node("Relu", x)
        elif layer["activation"] == "relu6":
            x = self.node("Clip", x, self.constant(0), self.constant(6))
        self.maps.append(x)
        self.channels.append(channels)


def model_of(network: str) -> ModelProto:
    builder = Builder()
    for layer in csv.DictReader(output_of(["--layers", "--runs", "1", network], 1).splitlines()):
        builder.add(layer)
    photo = helper.make_tensor_value_info("photo", TensorProto.FLOAT, PHOTO)
    logits = helper.make_tensor_value_info(builder.maps[-1], TensorProto.FLOAT, None)
    graph = helper.make_graph(builder.nodes, network, [photo], [logits], builder.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def time_peer(session: onnxruntime.InferenceSession, runs: int) -> float:
    inputs = {"photo": np.random.default_rng(0).uniform(-1, 1, PHOTO).astype(np.float32)}
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(1e3 * (time.perf_counter() - start))
    time.sleep(PAUSE_SECONDS)
    return median(times[1:])


def race(network: str, model: ModelProto, threads: int, args: argparse.Namespace) -> list[float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    command = ["--unchecked", "--runs", str(args.runs), network]
    turns = [
        [
            time_peer(session, args.runs),
            *(float(output_of(way + command, threads).split()[0]) for way in WAYS.values()),
        ]
        for _ in range(args.rounds)
    ]
    return [median(column) for column in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=["resnet18", "resnet50", "mobilenet_v2"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--runs", type=int, default=11, help="in each turn")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print("network,threads,ONNX Runtime", *WAYS, sep=",")
    for network in args.networks:
        model = model_of(network)
        for threads in args.threads:
            print(
                network, threads, *(f"{ms:.4g}" for ms in race(network, model, threads, args)), sep=",", flush=True
            )


if __name__ == "__main__":
    main()
