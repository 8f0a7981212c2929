// Stage 6: a block seen as 16 lines along the sweep's axis. The remap does this as it loads and stores.
#pragma once
#include "common.cuh"

// The four values of a block that lie on the line through (p, q) = (lane % 4, lane / 4).
struct Line {
    int offset, stride;

    INLINE Line(int axis, int lane)
        : offset(axis == 0 ? 4 * lane : axis == 1 ? lane % 4 + 16 * (lane / 4) : lane), stride(1 << 2 * axis) {}

    INLINE float4 load(const float* values, int slot) const {
        const float* at = values + (int64)slot * BLOCK_SIZE + offset;
        if (stride == 1) return __ldg(reinterpret_cast<const float4*>(at));
        return make_float4(__ldg(at), __ldg(at + stride), __ldg(at + 2 * stride), __ldg(at + 3 * stride));
    }

    INLINE void store(float* values, int slot, float4 v) const {
        float* at = values + (int64)slot * BLOCK_SIZE + offset;
        if (stride == 1) *reinterpret_cast<float4*>(at) = v;
        else at[0] = v.x, at[stride] = v.y, at[2 * stride] = v.z, at[3 * stride] = v.w;
    }
};
