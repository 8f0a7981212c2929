// The sums of f that leave the cells.
#include "ledger.cuh"

// A thread takes an account.
KERNEL(TEAM) close_accounts(const uint64* accounts, int64 count, double* totals) {
    const int64 account = global_thread();
    if (account >= count) return;
    const uint64* bins = accounts + account * BINS;
    double total = bins[SPOILED] ? __longlong_as_double(0x7ff8000000000000) : 0.0;
    for (int bin = 0; bin < SPOILED; ++bin) total += (int64)bins[bin] * power_of_two(unit_exponent(bin));
    totals[account] = total;
}

// The sum over the blocks that a sweep has left without an id. A team takes a cell.
KERNEL(TEAM) sum_dropped(Blocks f, double* dropped) {
    const int cell = blockIdx.x, count = f.lists.count[cell];
    const int64 start = f.lists.start[cell];
    double sum[1] = {};
    for (int slot = threadIdx.x; slot < count; slot += TEAM)
        if (f.lists.ids[start + slot] == NO_BLOCK) sum[0] += sum_of_block(f.values, start + slot);
    sum_over_team(sum);
    if (threadIdx.x == 0) dropped[cell] = sum[0];
}
