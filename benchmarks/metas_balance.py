"""Replaces a pickle of pairs of tables by their weights from Meta's balance; see balancing.py."""

import logging
import pickle
import sys
import warnings
from pathlib import Path

import pandas as pd
from balance import Sample


def weights(sample, target):
    sample, target = (
        Sample.from_frame(pd.DataFrame(side).rename_axis("id").reset_index())
        for side in (sample, target)
    )
    return sample.set_target(target).adjust(num_lambdas=25).df["weight"].tolist()


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore")
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps([weights(*pair) for pair in pickle.loads(path.read_bytes())]))
