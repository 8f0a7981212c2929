"""CUDA C++ sources, one file a stage; read with importlib.resources."""
