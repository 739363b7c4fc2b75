"""Detections and masks, against ONNX Runtime's outputs and pycocotools."""

import contextlib
import io
import json

import detectors
import numpy as np
import onnx
import onnxruntime
from blocks import Net
from harness import InFolder
from PIL import Image
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

IMAGES = 24
IDS = 2, 5, 9  # Of COCO's categories, which need not follow each other.
FEED = "--preprocess feed.yaml --data images/val"


class WithPictures(InFolder):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)
        (self.folder / "images/val").mkdir(parents=True)
        self.write("feed.yaml", "{color: rgb, mean: 128, std: 64, letterbox: {align: centre}}")
        self.pictures = []
        for number in range(IMAGES):
            coarse = self.random.integers(256, size=(8, 8, 3), dtype="u1")
            picture = Image.fromarray(coarse).resize([(64, 58), (56, 64)][number % 2])
            picture.save(self.folder / f"images/val/{number:02}.png")
            self.pictures.append(picture)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def outputs(self, model):
        """For each picture: where it lies in the input, and the model's outputs."""
        session = onnxruntime.InferenceSession(self.folder / model)
        for picture in self.pictures:
            canvas = Image.new("RGB", (64, 64), (114,) * 3)
            corner = (64 - picture.width) // 2, (64 - picture.height) // 2
            canvas.paste(picture, corner)
            x = (np.asarray(canvas, "f4").transpose(2, 0, 1)[None] - 128) / 64
            yield corner, [y[0] for y in session.run(None, {"x": x})]

    def figures(self, arguments=""):
        self.notes = self.prune(f"test --model net.onnx {FEED} --json t.json {arguments}".strip())
        return json.loads((self.folder / "t.json").read_text())

    def compress(self, keys):
        self.write("r.yaml", f"{{model: net.onnx, {keys}, timing: false}}")
        self.notes = self.prune(f"--recipe r.yaml {FEED} --test-data images/val")
        return json.loads((self.folder / "out/report.json").read_text())


class Detections(WithPictures):
    def save(self, head):
        model, self.decode = detectors.detector(head)
        onnx.save(model, self.folder / "net.onnx")

    def detections(self, model="net.onnx"):
        found = []
        for image, (corner, outputs) in enumerate(self.outputs(model)):
            boxes, scores = self.decode(*outputs)
            boxes = boxes - np.tile(corner, 2)
            plain = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], 1)
            hides = mask.iou(plain.tolist(), plain.tolist(), [0] * len(plain)) > 0.65
            labels, best, kept = scores.argmax(1), scores.max(1), []
            for i in np.argsort(-best):
                if best[i] > 0.01 and not (hides[i, kept] & (labels[kept] == labels[i])).any():
                    kept.append(i)
            for i in kept[:100]:
                box = boxes[i].clip(0, self.pictures[image].size * 2)
                bbox = [*box[:2], *(box[2:] - box[:2])]
                found.append(
                    dict(
                        image_id=image, category_id=IDS[labels[i]], bbox=bbox, score=float(best[i])
                    )
                )
        return [one for one in found if min(one["bbox"][2:]) > 0]

    def coco(self, objects):
        return {
            "images": [
                dict(id=i, file_name=f"{i:02}.png", width=one.width, height=one.height)
                for i, one in enumerate(self.pictures)
            ],
            "categories": [{"id": one} for one in IDS],
            "annotations": [
                {"iscrowd": 0, **one, "id": i + 1, "area": 1} for i, one in enumerate(objects)
            ],
        }

    def average_precision(self, found, objects):
        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO()
            truth.dataset = self.coco(objects) | {"info": {}}
            truth.createIndex()
            scoring = COCOeval(truth, truth.loadRes(found), "bbox")
            # Its own thresholds are rounded, and some lie just above the recall that they mean.
            scoring.params.recThrs = np.arange(101) / 100 - 1e-9
            scoring.evaluate()
            scoring.accumulate()
            scoring.summarize()
        return {"map": 100 * scoring.stats[0], "map50": 100 * scoring.stats[1]}

    def planted(self, found):
        """A share of the better detections, a little smaller."""
        least = np.median([one["score"] for one in found])
        return [
            one | {"bbox": list(one["bbox"] * self.random.uniform([1, 1, 0.6, 0.6], 1))}
            for one in found
            if one["score"] > least and min(one["bbox"][2:]) > 1 and self.random.random() < 0.4
        ]

    def write_yolo(self, objects, ending="\n"):
        for image, picture in enumerate(self.pictures):
            lines = []
            for one in (one for one in objects if one["image_id"] == image):
                x, y, w, h = np.array(one["bbox"]) / (picture.size * 2)
                lines.append(f"{IDS.index(one['category_id'])} {x + w / 2} {y + h / 2} {w} {h}")
            self.write(f"labels/val/{image:02}.txt", ending.join(lines))

    def test_each_layout_is_recognised_and_scored_as_pycocotools_does(self):
        for head in detectors.LAYOUTS:
            with self.subTest(head.__name__):
                self.save(head)
                found = self.detections()
                objects = self.planted(found)
                self.write_yolo(objects, " \r\n\r\n")
                figures = self.figures()
                self.assertIn(f"in the layout '{head.__name__}'", self.notes)
                for key, wanted in self.average_precision(found, objects).items():
                    self.assertGreater(wanted, 3)
                    self.assertAlmostEqual(figures[key], wanted, delta=0.05)

    def test_coco_labels_have_crowds_and_ids_of_their_own(self):
        self.save(detectors.yolox)
        found = self.detections()
        crowd = dict(category_id=IDS[0], bbox=[0, 0, 30, 30], iscrowd=1)
        objects = self.planted(found) + [crowd | {"image_id": i} for i in range(IMAGES)]
        self.write("coco.json", json.dumps(self.coco(objects)))
        figures = self.figures("--labels coco.json")
        for key, wanted in self.average_precision(found, objects).items():
            self.assertAlmostEqual(figures[key], wanted, delta=0.05)
        objects[3]["bbox"] = [1, 2]
        self.write("coco.json", json.dumps(self.coco(objects)))
        refusal = self.refusal(f"test --model net.onnx {FEED} --labels coco.json")
        self.assertIn("coco.json: annotations[3]", refusal)

    def test_a_malformed_label_names_its_file_and_line(self):
        self.save(detectors.yolox)
        for line in (
            "1 .5 .5 .1",
            "cat .5 .5 .1 .1",
            "3 .5 .5 .1 .1",
            "0 32 20 8 8",
            "0 .5 .5 nan 1",
        ):
            self.write("labels/val/07.txt", f"0 .5 .5 .1 .1\n{line}\n")
            refusal = self.refusal(f"test --model net.onnx {FEED} --labels labels/val")
            self.assertIn("07.txt:2: ", refusal)
            self.assertIsNone(self.figures()["map50"])
            self.assertIn("07.txt:2: ", self.notes)

    def test_another_tasks_labels_are_set_aside_unless_they_were_asked_for(self):
        self.save(detectors.yolox)
        for image in range(IMAGES):
            self.write(f"labels/val/{image:02}.txt", "58 .5 .5 .1 .1\n")
        self.assertIsNone(self.figures().get("map50"))
        self.assertIn("are not used", self.notes)
        refusal = self.refusal(f"test --model net.onnx {FEED} --labels labels/val")
        self.assertIn("00.txt:1: the class is 58", refusal)

    def test_agreement_is_precision_against_the_originals_confident_detections(self):
        self.save(detectors.yolov8)
        report = self.compress(
            "layers: {c0: {keep: 4}, c1: {keep: 6}, c2: {keep: 6}}, finetune: {epochs: 1}"
        )
        confident = [one for one in self.detections() if one["score"] >= 0.3]
        wanted = self.average_precision(self.detections("out/pruned.onnx"), confident)["map50"]
        self.assertAlmostEqual(report["compressed"]["detection_agreement"], wanted, delta=0.1)
        self.assertLess(wanted, 60)
        self.assertIn("badly damaged", self.notes)
        page = (self.folder / "out/report.html").read_text()
        self.assertEqual(page.count("data:image/jpeg;base64,/9j/"), 12)

    def test_a_smaller_input_gives_the_detector_that_is_exported_at_that_size(self):
        x = self.random.normal(size=(1, 3, 32, 64)).astype("f4")
        for head in detectors.LAYOUTS:
            with self.subTest(head.__name__):
                self.save(head)
                report = self.compress("resolution: [32, 64], input: shrink")
                self.assertIn("input of 3x32x64", report["verdict"])
                exported = detectors.detector(head, (32, 64))[0].SerializeToString()
                wanted, given = (
                    onnxruntime.InferenceSession(model).run(None, {"x": x})
                    for model in (exported, self.folder / "out/pruned.onnx")
                )
                for one, other in zip(wanted, given, strict=True):
                    np.testing.assert_allclose(other, one, rtol=1e-4, atol=1e-5)
                self.prune(f"test --model out/pruned.onnx --baseline net.onnx {FEED} --json t.json")
                self.assertEqual(
                    json.loads((self.folder / "t.json").read_text())["detection_agreement"],
                    report["compressed"]["detection_agreement"],
                )

    def test_the_planner_may_shrink_the_input_only_if_it_is_allowed(self):
        self.save(detectors.yolox)
        keys = "target: 1.5, methods: [resolution, prune], round_to: 1, input: "
        self.assertEqual(self.compress(keys + "keep")["input_shape"], [3, 64, 64])
        self.assertIn("needs 'input: shrink'", self.notes)
        report = self.compress("target: 1.5, methods: [resolution], input: shrink")
        self.assertEqual(report["input_shape"], [3, 32, 32])

    def test_a_graph_is_measured_before_its_own_nms(self):
        self.save(detectors.with_nms)
        report = self.compress("target: 1.1, round_to: 1")
        self.assertEqual([one["kind"] for one in report["compressed"]["outputs"]], ["detections"])
        self.assertGreater(report["compressed"]["detection_agreement"], 30)
        self.compress("resolution: 32, input: shrink")
        x = self.random.normal(size=(1, 3, 32, 32)).astype("f4")
        exported = detectors.detector(detectors.with_nms, (32, 32))[0].SerializeToString()
        wanted, given = (
            onnxruntime.InferenceSession(model).run(None, {"x": x})[0]
            for model in (exported, self.folder / "out/pruned.onnx")
        )
        np.testing.assert_array_equal(given, wanted)

    def test_classes_leave_those_scores_in_that_order(self):
        for head in detectors.LAYOUTS:
            with self.subTest(head.__name__):
                self.save(head)
                if head is detectors.ssd:
                    self.write("r.yaml", "{model: net.onnx, classes: [2, 0]}")
                    self.assertIn("share a softmax", self.refusal(f"--recipe r.yaml {FEED}"))
                    continue
                self.compress("classes: [2, 0]")
                (_, (whole,)), (_, (cut,)) = (
                    next(self.outputs(name)) for name in ("net.onnx", "out/pruned.onnx")
                )
                if head is detectors.yolov8:
                    whole, cut = whole.T, cut.T
                first = {"yolov8": 4, "nanodet": 0}.get(head.__name__, 5)
                kept = [*range(first), first + 2, first, *range(first + 3, whole.shape[1])]
                np.testing.assert_allclose(cut, whole[:, kept], rtol=1e-4, atol=1e-5)

    def test_a_wrong_layout_is_refused_with_the_one_that_fits(self):
        self.save(detectors.yolov5)
        self.assertIn("yolov5", self.refusal("info --model net.onnx --detection-layout nanodet"))


class Masks(WithPictures):
    def save(self, classes):
        net = Net(size=64)
        hidden = net.stem()
        outputs = net.conv(hidden, 16, classes, "y"), net.conv(hidden, 16, 1, "depth")
        onnx.save(net.model(*outputs), self.folder / "net.onnx")

    def masks(self, model):
        return [
            y.argmax(0) if len(y) > 1 else (y[0] > 0).astype(int)
            for _, (y, _) in self.outputs(model)
        ]

    @staticmethod
    def mean_iou(wanted, given):
        a, b = (np.concatenate([one.ravel() for one in masks]) for masks in (wanted, given))
        a, b = a[a != 255], b[a != 255]
        overlaps = [((a == c) & (b == c)).sum() / ((a == c) | (b == c)).sum() for c in {*a, *b}]
        return 100 * np.mean(overlaps)

    def test_overlap_with_the_original_is_that_of_onnx_runtimes_outputs(self):
        for classes in 1, 4:
            self.save(classes)
            report = self.compress("layers: {a: {keep: 8}}, outputs: {y: masks}")["compressed"]
            wanted = self.mean_iou(self.masks("net.onnx"), self.masks("out/pruned.onnx"))
            self.assertAlmostEqual(report["mask_iou"], wanted, delta=0.01)
            self.assertLess(wanted, 99)
            kinds = {one["name"]: one["kind"] for one in report["outputs"]}
            self.assertEqual(kinds, {"y": "masks", "depth": "values"})
            self.assertIn("'depth' is measured in raw values", self.notes)

    def test_labels_are_palette_indices_in_the_pictures_own_frame(self):
        self.save(4)
        (self.folder / "truth").mkdir()
        given, wanted = [], []
        for number, (labels, picture) in enumerate(
            zip(self.masks("net.onnx"), self.pictures, strict=True)
        ):
            left, top = (64 - picture.width) // 2, (64 - picture.height) // 2
            given.append(labels[top : 64 - top, left : 64 - left])
            wanted.append(np.roll(given[-1], 1, 0).astype("u1"))
            wanted[-1][:4] = 255
            truth = Image.fromarray(wanted[-1])
            truth.putpalette(self.random.bytes(768))
            truth.save(self.folder / f"truth/{number:02}.png")
        report = self.compress("outputs: {y: masks}, labels: truth")
        self.assertAlmostEqual(
            report["original"]["mean_iou"], self.mean_iou(wanted, given), delta=0.01
        )
        self.pictures[0].save(self.folder / "truth/03.png")
        self.assertIn("03.png: it is in colour", self.refusal(f"--recipe r.yaml {FEED}"))
