"""Builds or pushes every image. `make images` and `make push` call it."""

import argparse
import subprocess
from collections.abc import Iterator
from pathlib import Path

from askahead.spec.steps import SERVER, STEPS, image_name

ROOT = Path(__file__).parents[1]


def variants(with_cuda: bool) -> Iterator[tuple[str, str, bool]]:
    """Each image's step, its group of dependencies, and whether it has CUDA."""
    yield SERVER, SERVER, False
    yield from ((step, needs.group, False) for step, needs in STEPS.items())
    if with_cuda:
        yield from ((step, needs.group, True) for step, needs in STEPS.items() if needs.trains)


def docker(*arguments: str | Path) -> None:
    if status := subprocess.run(["docker", *arguments]).returncode:
        raise SystemExit(status)


def main() -> None:
    parser = argparse.ArgumentParser(epilog="Other options go to docker.", allow_abbrev=False)
    parser.add_argument("action", choices=["build", "push"])
    for option in ("--registry", "--tag", "--base-image", "--cuda"):
        parser.add_argument(option)
    given, for_docker = parser.parse_known_args()
    if given.action == "push" and not given.registry:
        parser.error("say where to: make push REGISTRY=HOST/PROJECT")

    for step, group, cuda in variants(with_cuda=given.cuda != "no"):
        name = image_name(step, tag=given.tag, cuda=cuda)
        if given.action == "push":
            docker("tag", name, remote := image_name(step, given.registry, given.tag, cuda=cuda))
            docker("push", *for_docker, remote)
            continue
        settings = {"GROUP": group, "TORCH_BACKEND": "" if cuda else "cpu"}
        settings |= {"BASE_IMAGE": given.base_image} if given.base_image else {}
        options = [f"--build-arg={key}={value}" for key, value in settings.items()]
        recipe = f"--file={ROOT / 'containers' / 'Dockerfile'}"
        docker("build", recipe, f"--tag={name}", *options, *for_docker, ROOT)


if __name__ == "__main__":
    main()
