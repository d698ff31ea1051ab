"""Run pytest with another build of the compiled core: with_core.py CORE.so PYTEST_ARGUMENTS..."""

import sys
from importlib.util import module_from_spec, spec_from_file_location

import pytest

import transduce

if __name__ == "__main__":
    spec = spec_from_file_location("transduce._core", sys.argv[1])
    sys.modules[spec.name] = transduce._core = module_from_spec(spec)
    spec.loader.exec_module(transduce._core)
    sys.exit(pytest.main(sys.argv[2:]))
