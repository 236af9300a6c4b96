"""Build the Cython extensions. Everything else about the package is in pyproject.toml."""

import os
import runpy
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# PYRLTAB_CHECKED=1 turns Cython's bounds checks back on, and compiles quickly and with line numbers.
CHECKED = os.environ.get("PYRLTAB_CHECKED") == "1"
BUILD = "build/checked" if CHECKED else "build"
GENERATED = "build/generated"

AREAS = sorted(area.as_posix() for area in Path("src").iterdir() if area.is_dir())
HEADERS = sorted(
    header.as_posix() for header in (*Path("src").glob("*/*.h"), Path("pyrltab/include/pyrltab.h"))
)

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,  # plain method descriptors are quicker to call
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "freethreading_compatible": True,
}

OPTIMIZATION = ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]

# Fused multiply-adds would give different bits on different CPUs. The two math flags only let loops
# with comparisons and square roots vectorise; they change no result.
FLAGS = {
    "unix": [*OPTIMIZATION, "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"],
    "msvc": ["/O2", "/fp:precise"],
}
X86_TIER_FLAGS = {
    "_lanes_avx2": {"unix": ["-mavx2", "-mbmi2"], "msvc": ["/arch:AVX2"]},
    "_lanes_avx512": {
        "unix": [
            *("-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mbmi2"),
            "-mprefer-vector-width=512",
        ],
        "msvc": ["/arch:AVX512"],
    },
}


def target() -> str:
    """Names the processors being built for. On macOS, ARCHFLAGS overrides those of Python's own build."""
    platform = sysconfig.get_platform()
    return (platform.startswith("macosx") and os.environ.get("ARCHFLAGS")) or platform


def compile_flags(module: str, family: str) -> list[str]:
    tier = X86_TIER_FLAGS.get(module, {}).get(family, [])
    if sysconfig.get_platform().startswith("macosx"):
        # In a universal build, the Arm half must not see these.
        tier = [word for flag in tier for word in ("-Xarch_x86_64", flag)]
    return FLAGS[family] + tier


class BuildExtensions(build_ext):
    """Give each compiler its own flags, and use every core."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, ext: Extension) -> None:
        family = "msvc" if self.compiler.compiler_type == "msvc" else "unix"
        ext.extra_compile_args = compile_flags(ext.name.rpartition(".")[2], family)
        super().build_extension(ext)


def extensions() -> list[Extension]:
    """Each src/<area>/_name.pyx becomes pyrltab._name."""
    is_x86 = any(name in target() for name in ("x86_64", "amd64", "universal", "intel"))
    return [
        Extension(
            f"pyrltab.{source.stem}",
            [source.as_posix()],
            include_dirs=[*AREAS, "pyrltab/include"],
            depends=HEADERS,
        )
        for source in sorted(Path("src").glob("*/_*.pyx"))
        if is_x86 or source.stem not in X86_TIER_FLAGS
    ]


if __name__ == "__main__":
    runpy.run_path("src/engine/generate.py")["generate"](Path(GENERATED))
    setup(
        ext_modules=cythonize(
            extensions(),
            build_dir=f"{BUILD}/cython",
            compiler_directives=DIRECTIVES,
            include_path=[*AREAS, GENERATED, "."],
        ),
        cmdclass={"build_ext": BuildExtensions},
        options={"build": {"build_base": BUILD}},
    )
