import contextlib
import copy
import io
import re
import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from samples import IMAGES, QUICK, InFolder, outputs_of
from torch import nn

import prune


def module():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.SiLU(),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.Conv2d(32, 32, 3, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 5),
    )


def loader():
    data = torch.utils.data.TensorDataset(torch.from_numpy(IMAGES), torch.arange(120) % 5)
    return torch.utils.data.DataLoader(data, batch_size=16)


class Torch(InFolder):
    def test_a_module_is_left_unchanged_and_its_metric_gets_modules(self):
        given = module().train()
        before = copy.deepcopy(given.state_dict())
        images = torch.from_numpy(IMAGES)
        result = prune.compress(given, loader(), metric=lambda m: m(images).mean().item(), **QUICK)
        self.assertTrue(all(part.training for part in given.modules()))
        torch.testing.assert_close(given.state_dict(), before, rtol=0, atol=0)
        self.assertAlmostEqual(
            result.original_quality.metric, given.eval()(images).mean().item(), 5
        )
        self.assertIsNotNone(result.quality.top1)

    def test_the_docs_programs_run(self):
        root = Path(__file__).resolve().parents[2]
        pages = "".join(page.read_text() for page in [root / "README.md", *root.glob("docs/*.md")])
        programs = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
        self.assertGreater(len(programs), 2)
        for program in programs:
            # A target of time would make this depend on the clock.
            program = program.replace('"latency"', '"macs"')
            given = {"prune": prune, "model": module(), "loader": loader(), "accuracy": lambda _: 1}
            with (
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                exec(program, given)
            self.assertEqual(outputs_of(given["result"].model, IMAGES)[0].shape, (120, 5))

    def test_trained_weights_go_back_into_the_graph(self):
        images = torch.from_numpy(IMAGES)
        for keys in QUICK, {"recipe": "int8.yaml", "timing": False, "progress": False}:
            result = prune.compress(module(), loader(), **keys)
            trained = result.to_torch()
            optimiser = torch.optim.Adam(trained.parameters(), 1e-2)
            for batch, labels in loader():
                optimiser.zero_grad()
                nn.functional.cross_entropy(trained(batch), labels).backward()
                optimiser.step()
            tuned = result.from_torch(trained)
            self.assertTrue(tuned.report["check"]["passed"])
            self.assertEqual(
                *(sorted(node.op_type for node in one.model.graph.node) for one in (result, tuned))
            )
            wanted = trained(images).detach().numpy()
            before, after = (outputs_of(one.model, IMAGES)[0] - wanted for one in (result, tuned))
            self.assertLess(np.abs(after).mean(), np.abs(before).mean() / 20)
        trained.extra = nn.Linear(2, 2)
        with self.assertRaisesRegex(ValueError, "changed at 'extra.weight'"):
            result.from_torch(trained)
        del trained.extra
        with self.assertRaisesRegex(ValueError, "from_torch"):
            torch.onnx.export(trained, (images[:1],), io.BytesIO(), dynamo=False)

    def test_to_torch_exports_with_a_free_batch(self):
        class Tokens(nn.Module):
            def __init__(self):
                super().__init__()
                self.body, self.head = module()[:6], nn.Linear(8, 5)

            def forward(self, x):
                return self.head(self.body(x).reshape(x.shape[0], 4, 8, -1).mean(3))[:, 1]

        result = prune.compress(Tokens(), loader(), **QUICK)
        self.assertEqual([one.name for one in result.model.graph.output], ["output"])
        self.assertIn("/body/body.0/Conv", [one["name"] for one in result.report["layers"]])
        program = torch.onnx.export(
            result.to_torch().eval(),
            (torch.from_numpy(IMAGES[:2]),),
            dynamo=True,
            dynamic_shapes=(({0: torch.export.Dim("N")},),),
            verbose=False,
        )
        np.testing.assert_allclose(
            outputs_of(program.model_proto, IMAGES), outputs_of(result.model, IMAGES), atol=1e-5
        )

    def test_a_models_own_settings_preprocess_its_files(self):
        given = module()
        side = IMAGES.shape[-1]
        given.pretrained_cfg = {
            "input_size": (3, side, side),
            "crop_pct": 0.5,
            "interpolation": "bicubic",
            "mean": (0.5, 0.4, 0.3),
            "std": (0.2, 0.3, 0.4),
        }
        pictures = np.random.default_rng(0).integers(0, 256, (4, 4 * side, 4 * side, 3), "u1")
        inputs = []
        for index, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(f"{index}.png")
            small = np.asarray(Image.fromarray(pixels).resize([2 * side] * 2, Image.BICUBIC))
            middle = small[side // 2 :, side // 2 :][:side, :side]
            inputs.append(((middle / 255 - (0.5, 0.4, 0.3)) / (0.2, 0.3, 0.4)).transpose(2, 0, 1))
        other = module()
        other[8].bias.data[0] += 1
        other[0].weight.data *= 3
        figures = [
            prune.test(given, images, baseline=other, outputs="scores", progress=False).quality.kl
            for images in (".", np.stack(inputs))
        ]
        self.assertAlmostEqual(figures[0] / figures[1], 1, 2)

    def test_a_metric_calls_each_model_as_it_would_the_given_one(self):
        class Named(nn.Module):
            def __init__(self):
                super().__init__()
                self.body, self.names = module(), ["a", "b"]

            def forward(self, pixel_values, scale=None):
                logits = self.body(pixel_values)
                return {"logits": logits, "more": [logits.sigmoid(), None]}

        def metric(model):
            answer = model(scale=None, pixel_values=torch.from_numpy(IMAGES))
            self.assertEqual((model.names, answer["more"][1]), (["a", "b"], None))
            return (answer["logits"].mean() + 2 * answer["more"][0].mean()).item()

        given = Named().eval()
        result = prune.compress(given, IMAGES, metric=metric, **QUICK)
        self.assertAlmostEqual(result.original_quality.metric, metric(given), 5)

    def test_a_long_loader_loads_only_its_sample(self):
        loaded = []

        class Long(torch.utils.data.Dataset):
            def __len__(self):
                return 100_000

            def __getitem__(self, index):
                loaded.append(index)
                return IMAGES[index % 120]

        batches = torch.utils.data.DataLoader(Long(), batch_size=16)
        result = prune.test(module(), batches, baseline=module(), max_images=50, progress=False)
        self.assertEqual((result.quality.images, len(loaded)), (50, 50))
        self.assertLess(np.diff([0, *loaded, 100_000]).max(), 5000)

    def test_to_torch_equals_onnx_runtime_and_trains(self):
        for keys, tolerance in [
            ({"recipe": "3C4x.yaml"}, 1e-5),
            ({"resolution": 9}, 1e-5),
            ({"recipe": "int8.yaml"}, 2e-3),
        ]:
            result = prune.compress(module(), loader(), **QUICK | keys)
            trained = result.to_torch()
            images = torch.from_numpy(IMAGES)
            expected = outputs_of(result.model, IMAGES)[0]
            np.testing.assert_allclose(trained(images).detach(), expected, atol=tolerance)
            optimiser = torch.optim.SGD(trained.parameters(), 0.05)
            losses = []
            for _ in range(5):
                optimiser.zero_grad()
                losses.append(trained(images).square().mean())
                losses[-1].backward()
                optimiser.step()
            self.assertLess(losses[-1], 0.9 * losses[0])
            self.assertTrue(all(weight.grad.any() for weight in trained.parameters()))

    def test_onnxs_own_cases_are_right_or_refused(self):
        from onnx.backend.test.case import node

        from prune._torch_module import OnnxModule
        from prune._torch_operators import OPERATORS

        with warnings.catch_warnings(action="ignore"):
            cases = node.collect_testcases(None)
        right = 0
        for case in cases:
            inputs, expected = case.data_sets[0]
            is_plain = all(
                getattr(x, "dtype", None) in ("f4", "i8", "?") and x.size
                for x in (*inputs, *expected)
            )
            (first, *others) = case.model.graph.node
            if others or first.op_type not in OPERATORS or not is_plain or "training" in case.name:
                continue
            with self.subTest(case.name):
                try:
                    actual = OnnxModule(case.model)(*(torch.tensor(x) for x in inputs))
                except ValueError as refusal:
                    self.assertIn("to_torch()", str(refusal))
                    continue
                for one, other in zip(
                    actual if len(expected) > 1 else [actual], expected, strict=True
                ):
                    np.testing.assert_allclose(one.detach(), other, rtol=2e-3, atol=1e-4)
                right += 1
        self.assertGreater(right, 400)
