"""The kernels, on the CPU and on CUDA, behind one interface."""
