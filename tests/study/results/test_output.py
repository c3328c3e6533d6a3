import io

import numpy as np
import pandas as pd
import pytest

from edgenoise.study.results.output import csv_text

NAMES = ["a,b", 'say "x"', "two\nlines", "", "007"]


@pytest.mark.parametrize("rows", [0, 5])
@pytest.mark.parametrize("labels", [0, 1, 2])
def test_a_models_outputs_read_back_as_from_pandas_own_csv(labels, rows):
    random = np.random.default_rng(0)
    values = random.normal(size=(5, 4)) * 10.0 ** random.integers(-20, 20, (5, 4))
    values[0] = 1, np.nan, -0.0, np.inf
    table = pd.DataFrame(values.astype(np.float32)).add_prefix("z")
    for name, column in list({"node": NAMES, "sample": range(5)}.items())[:labels]:
        table.insert(0, name, column)
    table = table.head(rows)
    kinds = {"node": str} | dict.fromkeys(["z0", "z1", "z2", "z3"], np.float32)
    texts = csv_text(table), table.to_csv(index=False)
    ours, theirs = (pd.read_csv(io.StringIO(text), dtype=kinds) for text in texts)
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
