// Stage 6: a block seen as 16 lines along the sweep's axis. The remap does this as it loads and stores.
#pragma once
#include "common.cuh"

// The line through (p, q) = (lane % 4, lane / 4) in each block of an array: four values, in order along the axis.
struct BlockLine {
    float* first;
    int stride;

    INLINE BlockLine(float* values, int axis, int lane)
        : first(values + (axis == 0 ? 4 * lane : axis == 1 ? lane % 4 + 16 * (lane / 4) : lane)),
          stride(1 << 2 * axis) {}

    INLINE float4 load(int slot) const {
        const float* at = first + (int64)slot * BLOCK_SIZE;
        if (stride == 1) return __ldg(reinterpret_cast<const float4*>(at));
        if (stride == 4) return make_float4(__ldg(at), __ldg(at + 4), __ldg(at + 8), __ldg(at + 12));
        return make_float4(__ldg(at), __ldg(at + 16), __ldg(at + 32), __ldg(at + 48));
    }

    INLINE void store(int slot, float4 v) const {
        float* at = first + (int64)slot * BLOCK_SIZE;
        if (stride == 1) __stwb(reinterpret_cast<float4*>(at), v);  // a plain store would be split to match the others
        else if (stride == 4) at[0] = v.x, at[4] = v.y, at[8] = v.z, at[12] = v.w;
        else at[0] = v.x, at[16] = v.y, at[32] = v.z, at[48] = v.w;
    }
};
