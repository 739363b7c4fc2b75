import contextlib
import importlib.util
import io
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from samples import IMAGES, QUICK, InFolder, classifier, outputs_of

import prune


def command(arguments):
    words = [sys.executable, "-B", "-m", "prune", *arguments.split()]
    return subprocess.run(words, capture_output=True, text=True)


class Compress(InFolder):
    def test_every_kind_of_images_gives_the_commands_model(self):
        onnx.save(classifier(), "net.onnx")
        np.save("images.npy", IMAGES)
        done = command(
            "--recipe prune2x.yaml --model net.onnx --data images.npy --set timing=false"
        )
        self.assertLessEqual(len(done.stdout.splitlines()), 40)
        expected = onnx.load("out/pruned.onnx")
        batches = np.array_split(IMAGES.astype("f8"), 7)
        for images in (IMAGES, "images.npy", iter(batches), [{"image": one} for one in batches]):
            self.assertEqual(prune.compress(classifier(), images, **QUICK).model, expected)

    def test_labels_and_agreement_are_those_of_onnx_runtime(self):
        labels = outputs_of(classifier(), IMAGES)[0].argmax(1)
        labels[::4] = (labels[::4] + 1) % 5
        pairs = [(IMAGES[:50], labels[:50]), (IMAGES[50:], list(map(int, labels[50:])))]
        result = prune.compress(
            classifier(), IMAGES, test_images=pairs, target={"macs": 3}, **QUICK
        )
        self.assertEqual(result.original_quality.top1, 75)
        right = outputs_of(result.model, IMAGES)[0].argmax(1) == labels
        self.assertAlmostEqual(result.quality.top1, 100 * right.mean())
        self.assertGreaterEqual(prune.info(classifier()).macs / prune.info(result.model).macs, 2.9)
        again = prune.test(result.model, (IMAGES, labels), baseline=classifier(), progress=False)
        self.assertAlmostEqual(again.quality.kl, result.quality.kl, places=5)
        self.assertEqual(again.baseline_quality.top1, 75)

    def test_a_saved_plan_gives_the_model_again_and_nothing_is_left_behind(self):
        np.save("images.npy", IMAGES)
        result = prune.compress(classifier(), "images.npy", **QUICK)
        saved = result.save("deep/er")
        self.assertEqual(onnx.load(saved / "pruned.onnx"), result.model)
        plan = (saved / "plan.yaml").read_text()
        self.assertIn("../../images.npy", plan)
        self.assertNotIn("model:", plan)
        replayed = prune.compress(classifier(), IMAGES, saved / "plan.yaml", progress=False)
        self.assertEqual(replayed.model, result.model)
        self.assertIn("srcdoc=", result._repr_html_())
        self.assertIn(result.verdict, str(result))
        self.assertEqual({one.name for one in Path().iterdir()}, {"images.npy", "deep"})

    def test_no_temporary_folder_is_needed(self):
        with (
            mock.patch.dict(os.environ, TMPDIR="/proc/none"),
            mock.patch.object(tempfile, "tempdir", "/proc/none"),
        ):
            result = prune.compress(classifier(), iter([IMAGES]), progress=False)
            self.assertEqual(onnx.load(result.save("out") / "pruned.onnx"), result.model)

    def test_every_flag_is_a_keyword(self):
        keys = QUICK | {"detection_layout": "auto", "dry_run": True}
        result = prune.compress(classifier(), IMAGES, **keys)
        self.assertIn("MACs", str(result))
        self.assertRaisesRegex(ValueError, "dry run", result.save, "out")
        self.assertEqual(list(Path().iterdir()), [])

    def test_a_metric_drives_max_drop_and_is_reported(self):
        def width(model):
            return next(one.dims[0] for one in model.graph.initializer if one.dims[1] == 3) / 32

        keys = QUICK | {"target": {"max_drop": 0.3, "runtime": "native"}, "outputs": "values"}
        result = prune.compress(classifier(), IMAGES, metric=width, **keys)
        self.assertEqual(result.original_quality.metric, 1)
        self.assertEqual(result.quality.metric, width(result.model))
        self.assertGreaterEqual(result.quality.metric, 0.7)
        self.assertEqual(result.report["summary"]["target"], "met")
        self.assertIn("By your metric", result.verdict)
        keys["target"]["max_drop"] = 1
        self.assertLess(
            prune.compress(classifier(), IMAGES, metric=width, **keys).quality.metric, 0.7
        )

    def test_only_so_many_images_are_read_from_endless_batches(self):
        with self.assertWarnsRegex(UserWarning, "first 100000 images"):
            result = prune.compress(classifier(), itertools.repeat(IMAGES), max_images=150, **QUICK)
        self.assertEqual(result.report["calibration_images"], 150)

    def test_long_batches_are_sampled_throughout(self):
        labels = outputs_of(classifier(), IMAGES)[0].argmax(1)
        right, wrong = (IMAGES, labels), (IMAGES, (labels + 1) % 5)
        batches = [wrong] * 10 + [right] * 30
        joined = tuple(map(np.concatenate, zip(*batches, strict=True)))
        results = [
            prune.test(classifier(), images, max_images=100, progress=False).quality
            for images in (batches, iter(batches), joined)
        ]
        self.assertEqual(results[0].images, 100)
        self.assertAlmostEqual(results[0].top1, 75, delta=2)
        self.assertEqual(results[1:], results[:2])

    def test_progress_goes_to_standard_error(self):
        with contextlib.redirect_stderr(io.StringIO()) as shown:
            prune.compress(classifier(), IMAGES, **QUICK | {"progress": True})
        self.assertIn("Rebuild", shown.getvalue())


class Failures(InFolder):
    def test_bad_input_is_a_value_error_with_the_commands_message(self):
        Path("bad.onnx").write_text("not a model")
        with self.assertRaises(ValueError) as caught:
            prune.info("bad.onnx")
        self.assertEqual(f"prune: {caught.exception}\n", command("info --model bad.onnx").stderr)
        for images, keys, cause in [
            (IMAGES, {"targte": 2}, "target"),
            ([], {}, "no images"),
            ([IMAGES, IMAGES[:, :2]], {}, "follow some of"),
            ([{"x": IMAGES}], {}, "none of"),
            (IMAGES, {"metric": lambda _: float("nan")}, "finite"),
        ]:
            with self.assertRaisesRegex(ValueError, cause):
                prune.compress(classifier(), images, **QUICK, **keys)
        self.assertRaisesRegex(TypeError, "batch", prune.time, classifier(), batch="two")
        self.assertRaisesRegex(TypeError, "not a int", prune.info, 3)
        self.assertRaisesRegex(TypeError, "bacth", prune.time, classifier(), bacth=2)

    def test_the_users_exceptions_arrive_as_themselves(self):
        mistake = ValueError("mine")

        def fail(*_):
            raise mistake

        for images, metric in ((map(fail, [1]), None), (IMAGES, fail)):
            with self.assertRaises(ValueError) as caught:
                prune.compress(classifier(), images, metric=metric, **QUICK)
            self.assertIs(caught.exception, mistake)

    def test_another_thread_runs_meanwhile_and_ctrl_c_stops_the_run(self):
        started = threading.Event()

        def interrupt():
            started.wait()
            signal.raise_signal(signal.SIGINT)

        def note_the_start(_):
            threading.Timer(0.5, started.set).start()
            return 0

        thread = threading.Thread(target=interrupt)
        thread.start()
        endless = {"finetune": {"epochs": 1e5, "rate": 1e-4}}
        with self.assertRaises(KeyboardInterrupt):
            prune.compress(classifier(), IMAGES, metric=note_the_start, **endless, **QUICK)
        thread.join()
        self.assertEqual(prune.info(classifier()).parameters, 32 * 27 + 32 * 288 + 160)


class Measure(InFolder):
    def test_time_and_explain_name_the_layers(self):
        timing = prune.time(classifier(), forward_only=True, iterations=3, progress=False)
        self.assertGreater(timing.ms, 0)
        convolutions = [one.name for one in prune.info(classifier()).layers if one.macs > 1000]
        self.assertLessEqual(set(convolutions), set(timing.layer_ms))
        why = prune.explain(classifier(), classifier(), forward_only=True, progress=False)
        self.assertTrue((why.save("why") / "layers.csv").exists())

    def test_the_packages_work_in_any_order_of_import(self):
        onnx.save(classifier(), "net.onnx")
        uses = {
            "prune": "prune.time('net.onnx', runtime='onnxruntime', iterations=2, progress=False)",
            "onnx": "onnx.checker.check_model('net.onnx', full_check=True)",
            "onnxruntime": "onnxruntime.InferenceSession('net.onnx')",
        }
        if importlib.util.find_spec("torch"):
            uses["torch"] = "torch.ones(99, 99) @ torch.ones(99, 99)"
        for order in itertools.permutations(uses):
            program = "; ".join([f"import {', '.join(order)}", *uses.values()])
            subprocess.run([sys.executable, "-B", "-c", program], check=True)
