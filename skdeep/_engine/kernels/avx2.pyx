# The same kernels, compiled with the flags that setup.py gives this name.
include "../../_gibbs.pyx"
