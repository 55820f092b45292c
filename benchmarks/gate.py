"""How far the gate lets the live model slide, and how many good candidates that costs."""

import numpy as np

from testkit.gate_simulation import WORLDS, simulate


def main() -> None:
    print("| candidates | noise | shipped | change | shipped, no anchor | change, no anchor |")
    print("|---|---|---|---|---|---|")
    for name, world in WORLDS.items():
        for noise in (0.01, 0.02):
            means = (
                np.mean([simulate(world, seed, noise, anchored) for seed in range(200)], axis=0)
                for anchored in (True, False)
            )
            figures = " | ".join(f"{shipped:.0%} | {change:+.3f}" for shipped, change in means)
            print(f"| {name} | {noise} | {figures} |")


if __name__ == "__main__":
    main()
