"""Compiles the kernels: once for any processor and, on x86-64, for AVX2 and AVX-512 too."""

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

KERNELS = "skdeep/_engine/kernels"
AVX2 = ["-mavx2", "-mfma", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
FLAGS = [
    "-O3",
    "-g0",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fno-wrapv",  # Python's own flags set -fwrapv, which blocks loop optimisations
    # The register-blocked loops rely on being inlined with constant sizes.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "-Wno-attributes",
]
if sys.platform == "win32":
    # MinGW's GCC does not align the stack for AVX, which the assembler's flag makes harmless.
    # These cannot go in CFLAGS: on Windows, setuptools ignores it.
    FLAGS += ["-DMS_WIN64", "-DNDEBUG", "-Wa,-muse-unaligned-vector-move"]
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"


class BuildWithOpenMP(build_ext):
    """Adds OpenMP if the compiler has it."""

    def finalize_options(self):
        super().finalize_options()
        if sys.platform == "win32" and not self.compiler:
            if not shutil.which(os.environ.get("CC", "gcc")):
                sys.exit("MSVC cannot build skdeep's kernels. Put MinGW-w64's gcc on the PATH.")
            self.compiler = "mingw32"

    def build_extensions(self):
        compile_flags, link_flags = ["-fopenmp"], ["-fopenmp"]
        if sys.platform == "darwin":
            compile_flags, link_flags = ["-Xpreprocessor", "-fopenmp"], ["-lomp"]
        if self.links(compile_flags, link_flags):
            for extension in self.extensions:
                extension.extra_compile_args += compile_flags
                extension.extra_link_args += link_flags
        else:
            self.warn("this compiler has no OpenMP, so skdeep will run on one thread")
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def links(self, compile_flags, link_flags):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(OPENMP_PROBE)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=compile_flags)
                link_flags = link_flags + os.environ.get("LDFLAGS", "").split()
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=link_flags)
            except CCompilerError:
                return False
        return True


def kernel(source, flags):
    return Extension(
        source.removesuffix(".pyx").replace("/", "."),
        [source],
        include_dirs=[KERNELS],
        depends=[f"{KERNELS}/simd.h"],
        extra_compile_args=FLAGS + flags,
    )


extensions = [kernel("skdeep/_gibbs.pyx", [])]
if platform.machine().lower() in ("x86_64", "amd64"):
    extensions += [kernel(f"{KERNELS}/avx2.pyx", AVX2), kernel(f"{KERNELS}/avx512.pyx", AVX512)]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        include_path=["skdeep"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
    cmdclass={"build_ext": BuildWithOpenMP},
)
