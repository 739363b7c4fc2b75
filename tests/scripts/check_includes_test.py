"""The include check, on small trees that obey and break each rule."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/checks/check_includes.py"
ALLOWED = {
    "runtime/graph.h": "#include <vector>",
    "proto/private.h": '#include "proto/caffe.pb.h"',
    "proto/lmdb.h": '#include "runtime/graph.h"',
    "proto/lmdb.cpp": '#include "proto/private.h"\n#include <lmdb.h>',
    "prune/main.cpp": '#include "proto/lmdb.h"\n#include "reconstruct/matrix.h"',
    "prune/cli/main.cpp": '#include "prune/prune.h"',
    "prune/plan/a.cpp": '#include "prune/plan/a.h"\n#include "prune/survey/a.h"',
    "prune/recipe/a.cpp": '#include "prune/recipe.h"',
    "prune/calibrate/a.cpp": "context.team->sum(values);",
}


def check(files: dict[str, str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


class CheckIncludes(unittest.TestCase):
    def test_passes_includes_that_point_down(self) -> None:
        self.assertEqual(check(ALLOWED).returncode, 0)

    def test_names_the_line_that_breaks_a_rule(self) -> None:
        for file, target, cause in [
            ("runtime/a.cpp", '"proto/lmdb.h"', "runtime/ may not include proto/"),
            ("proto/a.h", "<prune/recipe.h>", "proto/ may not include prune/"),
            ("reconstruct/a.h", '"runtime/graph.h"', "reconstruct/ may not include runtime/"),
            ("prune/a.h", '"tests/support/files.h"', "prune/ may not include tests/"),
            ("runtime/a.cpp", '"../proto/lmdb.h"', "from the root"),
            ("runtime/a.cpp", '"graph.h"', "from the root"),
            ("runtime/a.cpp", "<google/protobuf/message.h>", "protobuf may not leave"),
            ("prune/a.cpp", '"proto/private.h"', "protobuf may not leave"),
            ("proto/caffe/a.h", '"proto/data/lmdb.h"', "may not include proto/data/"),
            ("prune/compress/a.h", '"prune/report/a.h"', "rows below"),
            ("prune/survey/a.h", '"prune/explain/a.h"', "rows below"),
            ("prune/report/a.h", '"prune/prune.h"', "rows below"),
            ("prune/unlisted/a.h", '"prune/context/a.h"', "rows below"),
            ("prune/model.h", '"prune/context/a.h"', "only public headers"),
        ]:
            with self.subTest(file=file, target=target):
                result = check(ALLOWED | {file: f"\n#include {target}"})
                self.assertEqual(result.returncode, 1)
                self.assertIn(f"{file}:2:", result.stdout)
                self.assertIn(cause, result.stdout)

    def test_names_a_step_that_asks_who_leads(self) -> None:
        result = check(ALLOWED | {"prune/plan/b.cpp": "if (context.team->leads()) return;"})
        self.assertEqual(result.returncode, 1)
        self.assertIn("prune/plan/b.cpp:1: only", result.stdout)
