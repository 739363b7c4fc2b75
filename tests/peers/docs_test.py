"""Runs every `prune` command of the docs on tiny networks, and follows their links."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import tokens_test
import ultralytics_test
from harness import InFolder
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"^(?:    )?(?:build/bin/|mpirun -n \d+ )?prune ((?:.*\\\n)*.*)", re.MULTILINE)
NEEDS_NVIDIA = ("--device cuda", "--gpu-profile")
LAYERS = """
layer { name: "a" type: "Convolution" bottom: "data" top: "a"
        convolution_param { num_output: 48 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "a" top: "a" }
layer { name: "b" type: "Convolution" bottom: "a" top: "b"
        convolution_param { num_output: 96 kernel_size: 3 } }
layer { name: "pool" type: "Pooling" bottom: "b" top: "pool"
        pooling_param { global_pooling: true pool: AVE } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc"
        inner_product_param { num_output: 2 } }
"""
FILES = {
    "start.prototxt": 'input: "data" input_shape { dim: 1 dim: 3 dim: 16 dim: 16 }' + LAYERS,
    "train.prototxt": 'layer { name: "data" type: "Data" top: "data" top: "label"'
    ' data_param { source: "val" batch_size: 2 } transform_param { scale: 0.004 } }'
    + LAYERS
    + 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" }',
    "solver.prototxt": 'net: "train.prototxt" base_lr: 0.001 lr_policy: "fixed" max_iter: 2',
    "preprocess.yaml": "{color: rgb, mean: 128, std: 64}",
}


class Docs(InFolder):
    def write_images(self, side, *folders):
        random = np.random.default_rng(1)
        for name in folders:
            (self.folder / name).mkdir(parents=True, exist_ok=True)
            for number in range(4):
                pixels = random.integers(256, size=(side, side, 3), dtype="u1")
                Image.fromarray(pixels).save(self.folder / name / f"{number}.png")

    def prepare(self, page):
        """Writes the files that a page's commands name."""
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        for name, text in FILES.items():
            (self.folder / name).write_text(text)
        self.write_images(64, "set/train", "set/val")
        for name in "best", "yolo11n", "detector":
            onnx.save(ultralytics_test.yolo(), self.folder / f"{name}.onnx")
        for name in "data", "coco":
            (self.folder / f"{name}.yaml").write_text("train: set/train\nval: set/val")
        if page.name == "detectors.md":
            self.write_images(64, "images/train", "images/val")
        elif page.name == "transformers.md":
            self.write_images(tokens_test.SIDE, "images")
            tokens_test.Tokens.save(self)
            (self.folder / "net.onnx").rename(self.folder / "vit.onnx")
        else:
            self.write_images(16, "images", "val/cat", "val/dog")
            for name in "net.prototxt", "pruned.prototxt", "net.onnx":
                self.prune(f"convert --model start.prototxt --weights random --out {name}")

    def test_every_command_runs(self):
        ran = 0
        for page in PAGES:
            commands = [text.replace("\\\n", " ") for text in COMMAND.findall(page.read_text())]
            commands = [one for one in commands if not any(flag in one for flag in NEEDS_NVIDIA)]
            if commands:
                self.prepare(page)
            for command in commands:
                done = subprocess.run(
                    [os.environ["PRUNE_PROGRAM"], *shlex.split(command, comments=True)],
                    cwd=self.folder,
                    env=os.environ | {"XDG_CACHE_HOME": str(self.folder)},
                    capture_output=True,
                    text=True,
                )
                # Networks this small come out poor, and may have no time to lose.
                is_fine = done.returncode in (0, 3) or "faster is unreachable" in done.stderr
                self.assertTrue(is_fine, f"{page.name}: prune {command}\n{done.stderr}")
                ran += 1
        self.assertGreater(ran, 15)

    def test_every_flag_is_named(self):
        def help_of(*command):
            return subprocess.check_output(
                [os.environ["PRUNE_PROGRAM"], *command, "--help"], text=True
            )

        commands = re.findall(r"^  ([a-z][a-z-]+)  ", help_of(), re.MULTILINE)
        declared = re.findall(
            r"^  (--[a-z-]+)", help_of() + "".join(map(help_of, commands)), re.MULTILINE
        )
        named = re.findall(r"--[a-z-]+", "".join(page.read_text() for page in PAGES[2:]))
        self.assertIn("--whole-only", declared)
        self.assertEqual(set(declared) - set(named), set())

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name}: {name}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                    anchors = [
                        re.sub(r"[^\w -]", "", one).replace(" ", "-").lower() for one in headings
                    ]
                    self.assertIn(anchor, anchors, page.name)
