"""Prints constraints that hold each dependency at its floor. `make test-oldest` calls it."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def main():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for requirement in project["dependencies"] + extras["mlflow"] + extras["vertex"]:
        if not (found := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
            raise SystemExit(f"{requirement} has no floor.")
        if found[1] != "torch":
            print(f"{found[1]}=={found[2]}")
    # torch's floor is for hosts with a GPU. This takes the same build as the other tests.
    print(re.search(r"(?m)^torch==.*", (ROOT / "constraints.txt").read_text())[0])


if __name__ == "__main__":
    main()
