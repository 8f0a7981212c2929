// Density, velocity and pressure. A team takes a cell.
#include "moments.cuh"

KERNEL(TEAM, 4) moments(Blocks f, Mesh mesh, Moments out) {
    const int cell = blockIdx.x, count = f.lists.count[cell];
    const int64 start = f.lists.start[cell];
    const auto fetch = [&](int first, float4* rows) {
#pragma unroll
        for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
            const int slot = slot_in_batch(first, i);
            rows[i] = slot < count ? *row_of(f.values, start + slot, threadIdx.x % LANES) : zeros();
        }
    };
    take_moments(f.lists.ids + start, count, mesh, fetch, out, cell);
}
