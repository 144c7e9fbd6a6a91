from cli.conftest import _in_a_scratch_folder, run, start  # noqa: F401
