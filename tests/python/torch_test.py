import copy
import unittest
import warnings

import numpy as np
from samples import IMAGES, QUICK, InFolder, outputs_of

import prune

try:
    import torch
    from torch import nn
except ImportError:
    raise unittest.SkipTest("PyTorch is not installed: see scripts/check-wheel") from None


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
