// Stage 7: reconstruction, and integration into the target blocks.
//
// A thread owns one line of one set, and writes each of its target values once. `parts` teams share a cell.
#include "ledger.cuh"
#include "reconstruction.cuh"
#include "reorder_blocks.cuh"
#include "sweep.cuh"

constexpr int REMAP_TEAM = 64;
constexpr int REMAP_TEAMS_AT_ONCE = 16;
constexpr int RING = 16;  // rows: a source block ends at most 11, and 3 may be waiting

// Positions within a source cell are fixed-point numbers, so that they do not drift along a line.
constexpr unsigned WHOLE_CELL = 1u << 30;

struct Remap {
    Blocks source;
    Columns columns;
    const Extent* extents;
    const double* rows;
    Mesh mesh;
    int axis;
    Blocks target;  // its ids start as NO_BLOCK
    float least;  // a target block is given its id if one of its values is at least this large
    uint64* wall_accounts;
    int parts;
};

INLINE bool all_below(float4 v, float limit) {
    return (fabsf(v.x) < limit) & (fabsf(v.y) < limit) & (fabsf(v.z) < limit) & (fabsf(v.w) < limit);
}

INLINE bool all_zero(float4 v) { return (v.x == 0.0f) & (v.y == 0.0f) & (v.z == 0.0f) & (v.w == 0.0f); }

// The values of one line from block `first` to before block `end`, with zeros between its columns.
struct SourceLine {
    const float* values;
    const int* slots;
    const Column* column;
    Line line;
    int first, end;

    INLINE SourceLine(const Remap& job, int cell, const Set& set, Line line)
        : values(job.source.values + job.source.lists.start[cell] * BLOCK_SIZE),
          slots(job.columns.slots + job.columns.slots_start[cell]),
          column(job.columns.columns + job.columns.columns_start[cell] + set.first_column),
          line(line) {
        // Zeros at either end reconstruct to zeros, and are left out.
        const Column head = column[0], tail = column[set.columns - 1];
        first = head.k, end = tail.k + tail.length;
        while (first < head.k + head.length && all_zero(load(head, first))) ++first;
        while (end > max(tail.k, first) && all_zero(load(tail, end - 1))) --end;
    }

    INLINE float4 load(const Column& in, int k) const { return line.load(values, __ldg(&slots[in.offset + k - in.k])); }

    // k rises by one from call to call.
    INLINE float4 read(int k) {
        if (k >= end) return zeros();
        if (k >= column->k + column->length) ++column;
        return k >= column->k ? load(*column, k) : zeros();
    }
};

// Gathers the target values of one line, row by row, and stores them block by block.
struct TargetLine {
    const Remap& job;
    const int cell;
    const Extent extent;
    const Line line;
    const int64 start;  // the slot that block k = 0 would have
    const unsigned id, id_step;
    float* const ring;  // [RING] at a stride of REMAP_TEAM; this thread's alone
    int row = 0, block = 0;  // the next of each

    INLINE TargetLine(const Remap& job, int cell, const Set& set, Extent extent, Line line, float* ring)
        : job(job),
          cell(cell),
          extent(extent),
          line(line),
          start(job.target.lists.start[cell] + extent.slot - extent.first),
          id(id_of(index_of({set.p, set.q, 0}, job.axis), job.mesh)),
          id_step(id_of(index_of({0, 0, 1}, job.axis), job.mesh)),
          ring(ring) {}

    INLINE void store(int k, float4 v) const {
        line.store(job.target.values + start * BLOCK_SIZE, k, v);
        // Several lines may write a block's id, and they agree on it.
        if (!all_below(v, job.least)) job.target.lists.ids[start + k] = id + k * id_step;
    }

    INLINE void fill(int first, int end, float value) const {
#pragma unroll 1
        for (int k = max(first, extent.first); k < min(end, extent.end); ++k)
            store(k, make_float4(value, value, value, value));
    }

    INLINE void begin(int first_row) {
        block = first_row >> 2;
        fill(extent.first, block, 0.0f);
        for (row = 4 * block; row < first_row;) push(0.0f);
    }

    INLINE void push(float value) { ring[(row++ & (RING - 1)) * REMAP_TEAM] = value; }

    INLINE void flush() {
#pragma unroll 1
        for (; 4 * block + 4 <= row; ++block) {
            const float* at = ring + (4 * block & (RING - 1)) * REMAP_TEAM;
            const float4 v = make_float4(at[0], at[REMAP_TEAM], at[2 * REMAP_TEAM], at[3 * REMAP_TEAM]);
            if (block >= extent.first && block < extent.end) store(block, v);
            else book(job.wall_accounts, cell, sum_of(v));
        }
    }

    INLINE void finish(float last) {
        push(last);
        while (row & 3) push(0.0f);
        flush();
        fill(block, extent.end, 0.0f);
    }
};

INLINE void put(float* at, float4 v) { at[0] = v.x, at[1] = v.y, at[2] = v.z, at[3] = v.w; }

template <class Profile>
INLINE void remap_line(SourceLine& source, TargetLine& target, double image, double slope) {
    // `edge` is where the current target row ends in the current source cell. Both it and its step are rounded up,
    // so that the line never reaches past the extent of its set.
    const double first_row = floor(image), step = WHOLE_CELL / slope;
    const unsigned width = ceil(step);
    unsigned edge = ceil((first_row + 1.0 - image) * step);
    target.begin(first_row);

    float window[12] = {};  // three blocks, of which the middle one is remapped
    put(window + 8, source.read(source.first));
    typename Profile::Face lower = Profile::face(window + 8);
    float carried = 0.0f;  // what the current target row has so far
#pragma unroll 1
    for (int k = source.first; k < source.end; ++k) {
#pragma unroll
        for (int i = 0; i < 8; ++i) window[i] = window[i + 4];
        put(window + 8, source.read(k + 1));
#pragma unroll
        for (int i = 4; i < 8; ++i) {
            const Stencil stencil = {window[i - 1], window[i], window[i + 1]};
            const typename Profile::Face upper = Profile::face(window + i + 1);
            const Profile profile(stencil, lower, upper);
            float given = 0.0f;
#pragma unroll 1
            for (; edge < WHOLE_CELL; edge += width) {
                const float mass = stencil.bounded(profile.mass(edge * (1.0f / WHOLE_CELL)), given);
                target.push(carried + (mass - given));
                carried = 0.0f, given = mass;
            }
            // The last share is the remainder, so the shares add up to the cell's mean.
            carried += stencil.mean - given;
            edge -= WHOLE_CELL;
            lower = upper;
        }
        target.flush();
    }
    target.finish(carried);
}

template <class Profile>
INLINE void remap_columns(const Remap& job) {
    constexpr int GROUPS = REMAP_TEAM / LANES;
    __shared__ float rings[RING * REMAP_TEAM];
    const int cell = blockIdx.x / job.parts, lane = threadIdx.x % LANES;
    const Line line(job.axis, lane);
    int index = blockIdx.x % job.parts * GROUPS + threadIdx.x / LANES;
    for (; index < job.columns.totals[cell].sets; index += job.parts * GROUPS) {
        const int64 at = job.columns.sets_start[cell] + index;
        const Set set = job.columns.sets[at];
        SourceLine source(job, cell, set, line);
        TargetLine target(job, cell, set, job.extents[at], line, rings + threadIdx.x);
        const Map map(job.rows, cell, job.axis);
        if (map.spoiled || source.first == source.end) {
            target.fill(target.extent.first, target.extent.end, map.spoiled ? __int_as_float(0x7fc00000) : 0.0f);
        } else {
            const double shift = map.shift(4 * set.p + lane % 4, 4 * set.q + lane / 4);
            remap_line<Profile>(source, target, map.image(source.first, shift), map.slope);
        }
    }
}

KERNEL(REMAP_TEAM, REMAP_TEAMS_AT_ONCE) remap_plm(Remap job) { remap_columns<Plm>(job); }

KERNEL(REMAP_TEAM, REMAP_TEAMS_AT_ONCE) remap_ppm(Remap job) { remap_columns<Ppm>(job); }

KERNEL(REMAP_TEAM, REMAP_TEAMS_AT_ONCE) remap_pqm(Remap job) { remap_columns<Pqm>(job); }
