"""Models with Ultralytics' metadata, their data sets, and `classes`."""

import ast
import json

import detectors
import numpy as np
import onnx
import onnxruntime
from blocks import Net
from harness import InFolder
from PIL import Image

NAMES = {0: "person", 1: "it's", 2: "car"}
EXTRAS = {"detect": 0, "segment": 4, "obb": 1}


def head_for(task, best=0):
    def head(net, maps, size):
        (table,), _ = detectors.yolov8(net, maps, size)
        outputs = [table]
        if count := EXTRAS[task]:
            levels = [net.reshape(net.conv(x, 16, count, size=1), 1, count, -1) for x in maps]
            outputs = [net.op("Concat", table, net.op("Concat", *levels, axis=2), axis=1)]
        if task == "segment":
            outputs.append(net.conv(maps[0], 16, count, "prototypes"))
        if best:
            rows = net.op("Transpose", table, perm=[0, 2, 1])
            boxes, scores = net.op("Split", rows, [4, 3], axis=2, outputs=2)
            top = net.op("ReduceMax", scores, axes=[2])
            _, places = net.op("TopK", top, [best], axis=1, outputs=2)
            outputs = [net.op("GatherElements", boxes, net.op("Tile", places, [1, 1, 4]), axis=1)]
        return outputs, None

    return head


def with_metadata(model, task, size=64):
    entries = {"task": task, "imgsz": str([size, size]), "names": str(NAMES), "stride": "32"}
    onnx.helper.set_model_props(model, entries)
    return model


def yolo(task="detect", best=0, size=64):
    return with_metadata(detectors.detector(head_for(task, best), (size, size))[0], task, size)


def classifier():
    net = Net(size=64)
    pooled = net.op("Flatten", net.op("GlobalAveragePool", net.stem()))
    logits = net.op("Gemm", pooled, net.normal(16, 3), net.normal(3))
    return with_metadata(net.model(net.op("Softmax", logits, axis=1)), "classify")


def run(model, x):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source).run(None, {"x": x})


class Ultralytics(InFolder):
    def setUp(self):
        super().setUp()
        random = np.random.default_rng(0)
        self.inputs = {}
        for split in ("train", "val"):
            (self.folder / f"set/images/{split}").mkdir(parents=True)
            (self.folder / f"set/labels/{split}").mkdir(parents=True)
            for number in range(20 if split == "train" else 8):
                coarse = random.integers(256, size=(8, 8, 3), dtype="u1")
                picture = Image.fromarray(coarse).resize((64, 64))
                picture.save(self.folder / f"set/images/{split}/{number}.png")
                self.inputs[number] = np.asarray(picture, "f4").transpose(2, 0, 1)[None] / 255
        self.describe("train: images/train\nval: images/val")

    def describe(self, lines, names=NAMES):
        (self.folder / "set/data.yaml").write_text(f"{lines}\nnames: {names}\n")

    def label(self, lines_of):
        for number in range(8):
            rows = lines_of(self.inputs[number])
            text = "\n".join(" ".join(map(str, row)) for row in rows)
            (self.folder / f"set/labels/val/{number}.txt").write_text(text)

    def figures(self, model, data="set/data.yaml", more=""):
        onnx.save(model, self.folder / "net.onnx")
        self.prune(f"test --model net.onnx --data {data} --json t.json {more}")
        return json.loads((self.folder / "t.json").read_text())

    def compress(self, model, keys, data="--data set/data.yaml"):
        onnx.save(model, self.folder / "net.onnx")
        (self.folder / "r.yaml").write_text(f"{{{keys}, timing: false}}")
        self.prune(f"--recipe r.yaml --model net.onnx {data}")
        self.written = onnx.load(self.folder / "out/pruned.onnx")
        self.metadata = {entry.key: entry.value for entry in self.written.metadata_props}
        return json.loads((self.folder / "out/report.json").read_text())

    def best_cell(self, model, x, label):
        """Of those whose boxes lie within the picture."""
        table = run(model, x)[0][0]
        inside = (np.abs(table[:2] - 32) + table[2:4] / 2 < 32).all(0)
        return table[:, np.argmax(table[4 + label] * inside)]

    def test_a_model_and_its_description_are_enough(self):
        onnx.save(yolo(), self.folder / "net.onnx")
        self.describe(
            "path: /elsewhere\ntrain: ../images/train\nval: [images/val]\ndownload: touch x"
        )
        notes = self.prune("--model net.onnx --data set/data.yaml --set target.macs=2")
        report = json.loads((self.folder / "out/report.json").read_text())
        self.assertNotIn("no preprocessing", notes)
        self.assertEqual((report["calibration_images"], report["compressed"]["images"]), (20, 8))
        sizes = {
            one.key: one.value for one in onnx.load(self.folder / "out/pruned.onnx").metadata_props
        }
        self.assertEqual(sizes["imgsz"], str(report["input_shape"][1:]))
        self.assertFalse((self.folder / "x").exists())

    def test_pictures_are_prepared_as_their_loader_does(self):
        self.figures(yolo(), more="--save-outputs y.npy")
        wanted = np.concatenate([run(yolo(), self.inputs[number])[0] for number in range(8)])
        np.testing.assert_allclose(np.load(self.folder / "y.npy"), wanted, rtol=1e-3, atol=1e-4)

    def test_missing_images_are_refused_with_the_paths_that_were_tried(self):
        onnx.save(yolo(), self.folder / "net.onnx")
        self.describe("path: /elsewhere\nval: pictures")
        message = self.refusal("test --model net.onnx --data set/data.yaml")
        self.assertIn("/elsewhere/pictures", message)
        self.assertIn("set/pictures", message)

    def test_classes_rewrite_the_names_and_keep_their_labels(self):
        def lines(x):
            return [[label, *self.best_cell(yolo(), x, label)[:4] / 64] for label in range(3)]

        self.label(lambda x: lines(x)[1:])
        wanted = self.figures(yolo())["map50"]
        self.assertGreater(wanted, 1)
        self.label(lines)
        for data in ("set/data.yaml", "set/images/val"):
            report = self.compress(yolo(), "classes: [car, 1]", f"--data {data} --test-data {data}")
            self.assertAlmostEqual(report["compressed"]["map50"], wanted, delta=0.01)
        self.assertEqual(ast.literal_eval(self.metadata["names"]), {0: "car", 1: "it's"})
        self.assertIn("holds only for images like", report["verdict"])
        self.assertAlmostEqual(self.figures(self.written)["map50"], wanted, delta=0.01)

    def test_a_classifier_keeps_its_classes_and_their_images(self):
        lines = [f"set/images/val/{number}.png {number % 3}" for number in range(8)]
        (self.folder / "list.txt").write_text("\n".join(lines))
        data = "--data set/images/train --test-data list.txt"
        report = self.compress(classifier(), "classes: [car, person]", data)
        right = []
        for number in (0, 2, 3, 5, 6):
            whole = run(classifier(), self.inputs[number])[0][0, [2, 0]]
            cut = run(self.written, self.inputs[number])[0][0]
            np.testing.assert_allclose(cut, whole / whole.sum(), rtol=1e-4)
            right.append([2, 0][cut.argmax()] == number % 3)
        self.assertEqual(report["compressed"]["images"], 5)
        self.assertAlmostEqual(report["compressed"]["top1"], 100 * np.mean(right))

    def test_an_unknown_class_gets_the_nearest_names(self):
        onnx.save(yolo(), self.folder / "net.onnx")
        for given, cause in [
            ("Persons", "nearest are 'person'"),
            ("3", "0 to 2"),
            ("[2,car]", "twice"),
        ]:
            message = self.refusal(f"--model net.onnx --data set/data.yaml --set classes={given}")
            self.assertIn(cause, message)

    def test_masks_are_judged_and_fitted(self):
        same = self.figures(yolo("segment"), more="--baseline net.onnx")
        self.assertEqual((same["mask_iou"], len(same["outputs"])), (100, 1))
        other = yolo("segment")
        node = next(one for one in other.graph.node if one.name == "prototypes")
        for tensor in (one for one in other.graph.initializer if one.name in node.input):
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(tensor), tensor.name)
            )
        onnx.save(yolo("segment"), self.folder / "first.onnx")
        opposite = self.figures(other, more="--baseline first.onnx")
        self.assertEqual((opposite["mask_iou"], opposite["detection_agreement"]), (0, 100))
        self.assertIn("masks", opposite["damage"])
        report = self.compress(yolo("segment"), "target: 1.1, round_to: 1")
        self.assertGreater(report["compressed"]["mask_iou"], 70)

    def test_oriented_boxes_are_matched_by_their_angles(self):
        def lines(x, turn):
            cell = self.best_cell(yolo("obb"), x, 0)
            cos, sin = np.cos(cell[7] + turn), np.sin(cell[7] + turn)
            sides = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * cell[2:4] * [0.7, 0.35]
            return [[0, *((cell[:2] + sides @ [[cos, sin], [-sin, cos]]) / 64).ravel()]]

        figures = []
        for turn in (0, np.pi, np.pi / 2):
            self.label(lambda x, turn=turn: lines(x, turn))
            figures.append(self.figures(yolo("obb"))["map"])
        self.assertAlmostEqual(figures[0], figures[1], delta=0.01)
        self.assertGreater(figures[0], 0)
        self.assertNotAlmostEqual(figures[0], figures[2], delta=0.01)

    def test_a_choice_of_the_best_boxes_follows_a_smaller_input_while_enough_are_left(self):
        self.compress(yolo(best=10), "resolution: 32, input: auto")
        x = self.inputs[0][..., :32, :32]
        wanted = run(yolo(best=10, size=32), x)[0]
        np.testing.assert_allclose(run(self.written, x)[0], wanted, rtol=1e-4, atol=1e-4)
        onnx.save(yolo(best=30), self.folder / "net.onnx")
        message = self.refusal("--recipe r.yaml --model net.onnx --data set/data.yaml")
        self.assertIn("takes the best 30, and only 21", message)

    def test_nodes_may_come_in_any_order(self):
        shuffled = yolo()
        nodes = list(reversed(shuffled.graph.node))
        del shuffled.graph.node[:]
        shuffled.graph.node.extend(nodes)
        onnx.save(yolo(), self.folder / "first.onnx")
        self.assertEqual(self.figures(shuffled, more="--baseline first.onnx")["output_error"], 0)
