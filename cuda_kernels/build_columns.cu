// Stage 4 alone.
#include "build_columns.cuh"

KERNEL(TEAM) build_columns(Probe probe, Lines lines, LineOffsets offsets, Columns out) {
    list_columns(probe, lines, offsets, out);
}
