// Copying and scaling the blocks of many cells. `parts` teams share a cell.
#include "common.cuh"

constexpr int IN_FLIGHT = 4;  // loads that a thread starts before it needs the first

// Slot i of a cell of `to` is taken from slot order[i] of that cell of `from`. `order` lies as `from` does; without
// it, the blocks keep their order.
KERNEL(TEAM) copy_blocks(Blocks from, const int* order, Blocks to, int parts) {
    constexpr int GROUPS = TEAM / LANES, BATCH = GROUPS * IN_FLIGHT;
    const int cell = blockIdx.x / parts, count = to.lists.count[cell], lane = threadIdx.x % LANES;
    const int64 source = from.lists.start[cell], target = to.lists.start[cell];
    for (int first = blockIdx.x % parts * BATCH + threadIdx.x / LANES; first < count; first += parts * BATCH) {
        float4 rows[IN_FLIGHT];
        unsigned ids[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) {
            const int slot = min(first + i * GROUPS, count - 1);
            const int64 taken = source + (order ? order[source + slot] : slot);
            rows[i] = *row_of(from.values, taken, lane);
            ids[i] = from.lists.ids[taken];
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) {
            const int slot = first + i * GROUPS;
            if (slot >= count) break;
            *row_of(to.values, target + slot, lane) = rows[i];
            if (lane == 0) to.lists.ids[target + slot] = ids[i];
        }
    }
}

// A team takes a cell.
KERNEL(TEAM) copy_ids(Lists from, Lists to) {
    const int cell = blockIdx.x, count = to.count[cell];
    const int64 source = from.start[cell], target = to.start[cell];
    for (int slot = threadIdx.x; slot < count; slot += TEAM) to.ids[target + slot] = from.ids[source + slot];
}

KERNEL(TEAM) scale_blocks(Blocks f, const double* factors, int parts) {
    constexpr int GROUPS = TEAM / LANES;
    const int cell = blockIdx.x / parts, count = f.lists.count[cell];
    const int64 start = f.lists.start[cell];
    const double factor = factors[cell];
    if (factor == 1.0) return;
    for (int slot = blockIdx.x % parts * GROUPS + threadIdx.x / LANES; slot < count; slot += parts * GROUPS) {
        float4* row = row_of(f.values, start + slot, threadIdx.x % LANES);
        const float4 v = *row;
        *row = make_float4(v.x * factor, v.y * factor, v.z * factor, v.w * factor);
    }
}
