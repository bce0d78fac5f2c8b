import re
from pathlib import Path


def test_the_whole_examples_run():
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(import .*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
