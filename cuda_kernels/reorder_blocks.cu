// Stage 6 alone: the blocks in column order, each with the sweep's axis and z exchanged. A team takes a cell.
#include "reorder_blocks.cuh"
#include "sweep.cuh"

KERNEL(TEAM) reorder_blocks(Blocks f, Columns in, int axis, float* reordered) {
    const int cell = blockIdx.x, lane = threadIdx.x % LANES;
    const int64 start = in.slots_start[cell];
    const BlockLine source(f.values + f.lists.start[cell] * BLOCK_SIZE, axis, lane);
    // Exchanging x with z puts q = z fastest.
    const BlockLine target(reordered + start * BLOCK_SIZE, 2, axis == 0 ? lane / 4 + 4 * (lane % 4) : lane);
    for (int block = threadIdx.x / LANES; block < in.totals[cell].blocks; block += TEAM / LANES)
        target.store(block, source.load(in.slots[start + block]));
}
