"""The CUDA back end: the sources in cuda_kernels/, launched through CuPy."""
