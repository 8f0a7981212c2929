// Stage 4: the slots in column order, the columns and their sets. A team takes a cell, and a thread a line.
#include "sweep.cuh"

KERNEL(TEAM) build_columns(Probe probe, Lines lines, LineOffsets offsets, Columns out) {
    const int cell = blockIdx.x;
    const int64 start = lines.start[cell];
    const Cube cube(probe, cell);
    int* slots = out.slots + out.slots_start[cell];
    Column* columns = out.columns + out.columns_start[cell];
    Set* sets = out.sets + out.sets_start[cell];
    for (int line = threadIdx.x; line < cube.lines; line += TEAM) {
        const int count = lines.columns[start + line];
        if (count == 0) continue;
        int column = offsets.columns[start + line], block = offsets.blocks[start + line], length = 0;
        const int p = cube.lower.p + line % cube.shape.p, q = cube.lower.q + line / cube.shape.p;
        sets[offsets.sets[start + line]] = {column, count, p, q};
#pragma unroll 4
        for (int k = 0; k <= cube.shape.k; ++k) {
            const int slot = k < cube.shape.k ? __ldg(&cube.slot(line, k)) : -1;
            if (slot >= 0) {
                slots[block++] = slot;
                ++length;
            } else if (length > 0) {
                columns[column++] = {block - length, length, cube.lower.k + k - length};
                length = 0;
            }
        }
    }
}
