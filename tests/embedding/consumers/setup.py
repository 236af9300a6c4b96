"""Build the C and Cython corridors: `python setup.py build_ext --inplace`."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import pyrltab as rl

extensions = [
    Extension("corridor_c", ["corridor_c.c"], include_dirs=[rl.get_include()]),
    Extension("corridor_cython", ["corridor_cython.pyx"], include_dirs=[rl.get_include()]),
]
setup(ext_modules=cythonize(extensions, compiler_directives={"freethreading_compatible": True}))
