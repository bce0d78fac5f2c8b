"""The script that turns the benchmarks' JSON into docs/performance.md and its chart."""

import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]


def row(workload, us, met=True):
    return {
        "workload": workload,
        "backend": "cuda-kernel",
        "bytes": 1_000_000,
        "us": us,
        "flat_us": 8,
        "peers": {"driver": 40, "C&B": 20},
        "scaled": ["driver"],
        "target": "1x peer",
        "met": met,
    }


class Publish(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.page = Path(shutil.copy(ROOT / "docs/performance.md", self.folder))
        self.data = self.page.with_suffix(".csv")
        self.data.write_text((ROOT / "docs/performance.csv").read_text().partition("\n")[0])
        (self.folder / "why.ini").write_text("[rows b*, other]\nreason = It is 5%\n  slow.\n")

    def save(self, name, *rows, **more):
        (self.folder / name).write_text(json.dumps({"gpu": "A GPU", "rows": rows, **more}))
        return name

    def publish(self, *arguments):
        script = [sys.executable, ROOT / "tools/bench/publish.py"]
        options = ["--page", self.page, "--reasons", "why.ini"]
        return subprocess.run(
            [*script, *arguments, *options], cwd=self.folder, capture_output=True, text=True
        )

    def kept(self):
        return {line["name"]: line for line in csv.DictReader(self.data.read_text().splitlines())}

    def test_the_manual_follows_its_data(self):
        shutil.copy(ROOT / "docs/performance.csv", self.data)
        shutil.copy(ROOT / "tools/bench/misses.ini", self.folder / "why.ini")
        self.assertEqual(self.publish().returncode, 0)
        for name in "performance.md", "performance.svg", "performance.csv":
            self.assertEqual((self.folder / name).read_text(), (ROOT / "docs" / name).read_text())

    def test_earlier_rows_stay_with_their_release_unless_the_run_is_fresh(self):
        self.publish(self.save("1.json", row("rows a", 10), row("rows c", 10)), "--release", "0.9")
        self.publish(self.save("2.json", row("rows a", 5)), "--release", "2.0")
        kept = [(it["name"], it["release"], it["us"]) for it in self.kept().values()]
        self.assertEqual(kept, [("rows a", "2.0", "5.00"), ("rows c", "0.9", "10.0")])
        self.assertIn("| rows | 0.9 and 2.0 | 2 of 2 |", self.page.read_text())
        self.publish("2.json", "--fresh")
        self.assertEqual(list(self.kept()), ["rows a"])

    def test_tables_losses_and_chart_follow_the_json(self):
        first = self.save("1.json", row("rows a", 99), row("rows b", 25, met=False))
        second = self.save("2.json", row("rows a", 10))
        python = self.save("3.json", row("tiles <c>", 50, met=False))
        done = self.publish(first, second, "--python", python)
        self.assertEqual(done.stderr, "why.ini has no reason for 'python tiles <c>'\n")
        page = self.page.read_text()
        line = 'A GPU,cuda-kernel,10.0,100,0.80,,2.00,"driver ~4.00, C&B 2.00",1x peer,yes'
        self.assertIn(line, self.data.read_text())
        self.assertIn("| 1 of 2 | 0.32 to 0.80 | 0.80 to 2.00 |", page)
        self.assertIn("1 of 2 rows of `xcopy bench` and 0 of 1 rows of the Python", page)
        self.assertIn("| `rows b` (0.80) | It is 5% slow. |", page)
        self.assertIn("| `python tiles <c>` (0.40) | Not profiled. |", page)
        chart = ElementTree.parse(self.page.with_suffix(".svg"))
        titles = [title.text for title in chart.findall(".//{*}title")]
        self.assertEqual(titles[2:], ["rows a: 2.00x", "rows b: 0.80x", "tiles <c>: 0.40x"])

        self.publish(first, second, "--python", python)
        self.assertEqual(self.page.read_text(), page)

    def test_a_run_without_a_gpu_says_so_in_its_rows_and_not_in_the_headline(self):
        self.publish(self.save("1.json", row("cpu a", 10), gpu=None))
        self.assertIn("On no GPU, 1 of 1", self.page.read_text())
        self.publish(self.save("2.json", row("rows a", 10)))
        self.assertIn("On A GPU, 2 of 2", self.page.read_text())
        self.assertEqual(self.kept()["cpu a"]["gpu"], "no GPU")

    def test_a_replay_is_set_beside_replays_and_the_chart_takes_the_worse_race(self):
        both = {**row("rows a", 10), "replay": {"us": 8, "peers": {"Triton": 12}}}
        self.publish(self.save("1.json", row("tiles b", 10)), "--python", self.save("2.json", both))
        self.assertIn("C&B 2.00; replayed in 8.00 µs: Triton 1.50", self.data.read_text())
        self.assertIn("<title>rows a: 1.50x</title>", self.page.with_suffix(".svg").read_text())

    def test_views_get_a_line_for_each_target_and_leave_the_rest_alone(self):
        def goal(name, worst, met, total=6):
            words = {"name": name, "target": "mean 0.9 of flat", "of": "flat", "worst": worst}
            return words | {"rows": 6, "total": total, "mean": 0.5, "least": 0.25, "met": met}

        def views(name, met):
            more = {"peers": {}, "misses": [] if met else [f"views d2d {name}"]}
            return [row(f"views d2d {name} {us}", us, met) | more for us in range(27, 33)]

        self.publish(self.save("0.json", row("rows a", 20)))
        before = self.page.read_text()
        goals = [goal(f"views d2d {name}", f"views d2d {name} 32", False) for name in "ab"]
        first = self.save("1.json", *views("a", False), *views("b", True), summaries=goals)
        goals = [goal("views d2d random", "views d2d random 32", True, 7)]
        second = self.save("2.json", *views("random", True), summaries=goals, seed=77)
        (self.folder / "why.ini").write_text("[views d2d a]\nreason = Slow.\n")
        done = self.publish(first, "--python", second)
        self.assertEqual(done.stderr, "why.ini has no reason for 'views d2d b'\n")

        page = self.page.read_text()
        self.assertIn("1 of 3 targets are met. The random views have the seed 77.", page)
        self.assertIn("| d2d a | mean 0.9 of flat | flat | 6 | 0.50 | 0.25 | **no** |", page)
        self.assertIn("| 6 of 7 |", page)
        self.assertIn("| d2d b |  | Not profiled. |", page)
        self.assertIn("| `32` (0.25), `31` (0.26), `30` (0.27) and 3 more | Slow. |", page)
        rest = re.compile("<!-- begin view.*?<!-- end view", re.DOTALL)
        self.assertEqual(rest.sub("", page), rest.sub("", before))
        self.assertEqual(self.kept()["views d2d a 32"]["of_flat"], "0.25")

        self.publish(self.save("3.json", row("rows a", 10)))
        self.assertEqual(rest.findall(self.page.read_text()), rest.findall(page))

    def test_bad_input_is_named_and_changes_nothing(self):
        before = self.page.read_text()
        (self.folder / "cut.json").write_text('{"gpu": ')
        for name in (
            "absent.json",
            "cut.json",
            self.save("quick.json", row("rows a", 1), quick=True),
            self.save("partial.json", {"workload": "rows a"}),
        ):
            done = self.publish(name)
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, rf"\Apublish.py: .*{name}")
            self.assertEqual(self.page.read_text(), before)
            self.assertEqual(self.kept(), {})


if __name__ == "__main__":
    unittest.main()
