import subprocess
import sys

import pytest


@pytest.mark.parametrize(("extra", "package"), [("spark", "pyspark"), ("spark", "pandas"), ("dask", "dask")])
def test_a_missing_extra_is_named(extra, package):
    program = f"import sys; sys.modules[{package!r}] = None; import countmin.{extra}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert f"install the extra countmin[{extra}]" in done.stderr.splitlines()[-1]
