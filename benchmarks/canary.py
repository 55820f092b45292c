"""How often the canary's test calls two arms different, when someone looks at it every day.

python -m benchmarks.canary

The users are simulated. They come back, some far more than others, and each has their own habits.
"""

import argparse
import itertools

import numpy as np

from testkit.simulated_canary import daily_looks, first_call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--days", type=int, default=14)
    options = parser.parse_args()
    for share, lift in itertools.product((0.1, 0.5), (0, 0.05, -0.05)):
        seeds = map(np.random.default_rng, range(options.trials))
        calls = [first_call(daily_looks(lift, seed, options.days, share)) for seed in seeds]
        calls = [call for call in calls if call]
        sides = [side for _, side in calls]
        print(
            f"share {share:.0%}, "
            f"lift {lift:+.0%}: better {sides.count('better')}, worse {sides.count('worse')} of "
            f"{options.trials}; median day {np.median([day for day, _ in calls] or [0]):g}"
        )


if __name__ == "__main__":
    main()
