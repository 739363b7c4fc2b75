"""ONNX's own test of each operator: our answer is right, or we refuse the node by name."""

import os
import subprocess
import sys
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
from harness import InFolder
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

ACCEPTED = """
    Abs Add AveragePool BatchNormalization Cast Ceil Celu Clip Concat Conv ConvTranspose
    DepthToSpace Div Dropout Elu Equal Erf Exp Expand Flatten Floor Gather Gelu Gemm
    GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish
    Identity InstanceNormalization LRN LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax
    MatMul Max MaxPool Min Mish Mul Neg PRelu Pad Pow RMSNormalization Reciprocal ReduceL1 ReduceL2
    ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare Relu Reshape Resize Round Sigmoid Sign
    Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tanh Tile
    Transpose Unsqueeze Upsample Where Sin Cos
""".split()
# Every test of these has integers, NaN or a pad that is not zero. Each other must be answered in
# some test, so that refusing everything does not pass.
NEVER_ANSWERED = {"Cast", "Equal", "Pad"}


def is_data(array):
    return array.dtype in ("f4", "f2") and array.size > 0 and np.isfinite(array).all()


def wrapped(case, inputs, fed, own_batch):
    """The case's node between an input of ours and one flat output, and the data for that input.

    The inputs at the indices `fed` are cut from it, and the others become constants. With
    `own_batch`, the node's first axis is the batch; otherwise all its axes are one image's.
    """
    node = onnx.NodeProto()
    node.CopyFrom(case.model.graph.node[0])
    node.name = "tested"
    names = [given.name for given in case.model.graph.input]
    constants = {name: inputs[i] for i, name in enumerate(names) if i not in fed}
    rows = len(inputs[0]) if own_batch else 1
    data = np.concatenate([inputs[i].reshape(rows, -1).astype("f4") for i in fed], 1)
    nodes, start = [], 0
    for i in fed:
        end = start + inputs[i].size // rows
        constants |= {f"b{i}": [start], f"e{i}": [end], f"s{i}": np.array(inputs[i].shape, "i8")}
        if case.model.opset_import[0].version < 10:
            cut = helper.make_node(
                "Slice", ["all"], [f"p{i}"], starts=[start], ends=[end], axes=[1]
            )
        else:
            cut = helper.make_node("Slice", ["all", f"b{i}", f"e{i}", "second"], [f"p{i}"])
        kind = helper.np_dtype_to_tensor_dtype(inputs[i].dtype)
        nodes += [
            cut,
            helper.make_node("Reshape", [f"p{i}", f"s{i}"], [f"q{i}"]),
            helper.make_node("Cast", [f"q{i}"], [names[i]], to=kind),
        ]
        start = end
    nodes.append(node)
    outputs = list(node.output) if node.op_type == "Split" else [node.output[0]]
    for name in outputs:
        nodes.append(helper.make_node("Cast", [name], [name + "_float"], to=1))
        nodes.append(helper.make_node("Reshape", [name + "_float", "rows"], [name + "_flat"]))
    nodes.append(helper.make_node("Concat", [name + "_flat" for name in outputs], ["flat"], axis=1))
    constants |= {"second": [1], "rows": [rows, -1]}
    graph = helper.make_graph(
        nodes,
        "case",
        [helper.make_tensor_value_info("all", 1, data.shape)],
        [helper.make_tensor_value_info("flat", 1, None)],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=case.model.opset_import), data


def trials():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        nodes = case.model.graph.node
        inputs, outputs = case.data_sets[0]
        if len(nodes) != 1 or nodes[0].op_type not in ACCEPTED or "expanded" in case.name:
            continue
        arrays = [
            numpy_helper.to_array(one) if isinstance(one, onnx.TensorProto) else one
            for one in (*inputs, *outputs)
        ]
        if not all(isinstance(one, (np.ndarray, np.generic)) for one in arrays):
            continue
        inputs, outputs = arrays[: len(inputs)], arrays[len(inputs) :]
        outputs = outputs if nodes[0].op_type == "Split" else outputs[:1]
        values = [i for i, one in enumerate(inputs) if is_data(one)]
        if not values or any(
            one.dtype.kind not in "fb" or not np.isfinite(one).all() for one in outputs
        ):
            continue
        for fed in {(values[0],), tuple(values)}:
            yield case, inputs, outputs, fed, False
        rows = len(inputs[0]) if values[0] == 0 and inputs[0].ndim > 0 else 1
        if rows > 1 and all(one.shape[:1] == (rows,) for one in outputs):
            yield case, inputs, outputs, (0,), True


class Nodes(InFolder):
    def judge(self, number, case, inputs, outputs, fed, own_batch):
        model, data = wrapped(case, inputs, fed, own_batch)
        stem = self.folder / str(number)
        onnx.save(model, f"{stem}.onnx")
        np.save(f"{stem}.npy", data)
        command = [os.environ["PRUNE_PROGRAM"], "test", "--threads", "1", "--model", f"{stem}.onnx"]
        command += ["--data", f"{stem}.npy", "--save-outputs", f"{stem}-own.npy"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            return "refused" if "'tested'" in done.stderr else f"failed: {done.stderr}"
        wanted = np.concatenate([one.reshape(len(data), -1).astype("f4") for one in outputs], 1)
        own = np.load(f"{stem}-own.npy")
        margin = 5e-3 if "f2" in [one.dtype for one in (*inputs, *outputs)] else 1e-4
        alike = own.shape == wanted.shape and np.allclose(own, wanted, rtol=margin, atol=margin)
        return "right" if alike else "wrong"

    def test_is_right_or_refused_by_name(self):
        all_trials = list(trials())
        with ThreadPoolExecutor(2) as pool:
            verdicts = list(
                pool.map(lambda pair: self.judge(pair[0], *pair[1]), enumerate(all_trials))
            )
        judged = list(zip(all_trials, verdicts, strict=True))
        print(f"ONNX's node tests: {dict(Counter(verdicts))}", file=sys.stderr)
        faults = [
            (trial[0].name, *trial[3:], verdict)
            for trial, verdict in judged
            if verdict not in ("right", "refused")
        ]
        self.assertEqual(faults, [])
        answered = {
            trial[0].model.graph.node[0].op_type for trial, verdict in judged if verdict == "right"
        }
        self.assertEqual(set(ACCEPTED) - answered, NEVER_ANSWERED)
