"""Builds the kernel. Everything else about the package is in pyproject.toml."""

import gc
import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNEL = Path("src/countmin/_kernel")
HELPERS = "countmin._kernel.core.cython_helpers"  # Cython writes this module, so that the others need no copy of it
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
    "binding": False,  # plain method descriptors: CPython calls them fastest
    "embedsignature": True,
    "embedsignature.format": "clinic",
}
FLAGS = [
    "-O3",
    "-g0",
    "-fno-strict-aliasing",
    # Inlining is how a loop learns that its depth is a constant, so it is not left to the compiler's budget.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "-fno-tree-slp-vectorize",  # moving a key's four words in and out of vectors costs more than it saves
]
if sysconfig.get_platform().endswith("x86_64"):
    FLAGS.append("-mpopcnt")  # pyarrow needs it too

extensions = [
    Extension(
        f"countmin._kernel.{source.parent.name}.{source.stem}",
        [str(source)],
        include_dirs=[str(KERNEL / "core"), str(source.parent)],
        depends=[str(header) for header in sorted({*KERNEL.glob("core/*.h"), *source.parent.glob("*.h")})],
        extra_compile_args=FLAGS,
    )
    for source in sorted(KERNEL.glob("*/*.pyx"))
]
extensions.append(Extension(HELPERS, [str(KERNEL / "core" / "cython_helpers.c")], extra_compile_args=["-O2", "-g0"]))

if __name__ == "__main__":  # Cython's worker processes may import this file
    gc.set_threshold(100_000)  # by default, Cython spends a fifth of its time collecting
    cores = os.cpu_count() or 1
    modules = cythonize(
        extensions,
        compiler_directives=DIRECTIVES,
        build_dir="build",
        include_path=["src"],
        nthreads=cores,
        shared_utility_qualified_name=HELPERS,
    )
    setup(ext_modules=modules, options={"build_ext": {"parallel": cores}})
