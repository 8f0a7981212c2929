// Monotonic profiles within one cell of a line, from the cells' means: PLM, PPM and PQM.
//
// Each has `face(above)`, the estimate at the lower face of the cell that `above` points to; a constructor that takes
// the cell's stencil and its two faces; and `mass(x)`, the integral of the profile from 0 to x, for x in [0, 1].
#pragma once
#include "common.cuh"

// A cell and its two neighbours.
struct Stencil {
    float below, mean, above;

    // A share of the cell's mass, kept from straying by rounding where the profile cannot be negative.
    INLINE float bounded(float mass, float least) const {
        const bool positive = (__float_as_int(below) | __float_as_int(mean) | __float_as_int(above)) >= 0;
        return positive ? fminf(fmaxf(mass, least), mean) : mass;
    }

    INLINE float direction() const { return copysignf(1.0f, above - below); }
};

// Half of the MC-limited slope, from the steps to both neighbours in a frame where the profile rises.
INLINE float half_mc_slope(float step_in, float step_out) {
    return fmaxf(fminf(fminf(step_in, step_out), 0.25f * (step_in + step_out)), 0.0f);
}

struct Plm {
    struct Face {};
    static INLINE Face face(const float*) { return {}; }

    float mean, half_slope;

    INLINE Plm(const Stencil& f, Face, Face) : mean(f.mean) {
        const float sign = f.direction();
        half_slope = sign * half_mc_slope((f.mean - f.below) * sign, (f.above - f.mean) * sign);
    }

    INLINE float mass(float x) const { return x * (mean + (x - 1.0f) * half_slope); }
};

// Colella and Woodward (1984). Every product is exact or is written as fmaf or __fmul_rn, which leaves the compiler no
// choice of what to fuse: the translation needs the same bits from every copy of this code.
struct Ppm {
    typedef float Face;
    static INLINE Face face(const float* f) {
        return fmaf(f[-1] + f[0], 7.0f / 12, __fmul_rn(f[-2] + f[1], -1.0f / 12));
    }

    float mean, left, right;  // the edges are counted from the mean

    INLINE Ppm(const Stencil& f, Face lower, Face upper) : mean(f.mean) {
        const float sign = f.direction();
        const float step_in = (mean - f.below) * sign, step_out = (f.above - mean) * sign;
        const float fallback = half_mc_slope(step_in, step_out);
        float fall = (mean - lower) * sign, rise = (upper - mean) * sign;
        if (!(fall >= 0.0f && fall <= step_in)) fall = fallback;
        if (!(rise >= 0.0f && rise <= step_out)) rise = fallback;
        // At an extremum one step is not positive, so one edge is zero, and the overshoot test flattens the other.
        left = fminf(fall, 2.0f * rise) * -sign;
        right = fminf(rise, 2.0f * fall) * sign;
    }

    static INLINE float integral(float mean, float near, float far, float x) {
        return __fmul_rn(x, fmaf(1.0f - x, fmaf(-x, near + far, near), mean));
    }

    INLINE float mass(float x) const { return integral(mean, left, right, x); }

    // What leaves the cell when it is shifted by `courant`, to either side.
    INLINE float outflow(float courant) const {
        const bool upwards = courant > 0.0f;
        return integral(mean, upwards ? right : left, upwards ? left : right, fabsf(courant));
    }
};

// White and Adcroft (2008), with eighth-order values and seventh-order slopes at the faces.
struct Pqm {
    struct Face {
        float value, half_slope;
    };

    static INLINE Face face(const float* f) {
        return {(f[0] + f[-1]) * (533.0f / 840) - (f[1] + f[-2]) * (139.0f / 840) + (f[2] + f[-3]) * (29.0f / 840) -
                    (f[3] + f[-4]) * (3.0f / 840),
                (f[0] - f[-1]) * (7175.0f / 10080) - (f[1] - f[-2]) * (889.0f / 10080) +
                    (f[2] - f[-3]) * (119.0f / 10080) - (f[3] - f[-4]) * (9.0f / 10080)};
    }

    // The mass is x (mean + unit (a0 + a1 x + ... + a4 x⁴)). `unit` is a signed power of two, such that the profile
    // rises and is of order one: a product of two differences of f would underflow.
    float mean, unit, a0, a1, a2, a3, a4;

    INLINE Pqm(const Stencil& f, Face lower, Face upper) : mean(f.mean) {
        const unsigned bits = __float_as_uint(f.above - f.below) & 0xff800000u;
        const float scale = __uint_as_float(0x7f000000u - bits);
        unit = __uint_as_float(bits);
        const float step_in = (mean - f.below) * scale, step_out = (f.above - mean) * scale;
        const float small = fminf(step_in, step_out), large = fmaxf(step_in, step_out);
        const float fallback = fmaxf(fminf(small, 0.5f * large), 0.0f);
        Face left = {(lower.value - mean) * scale, lower.half_slope * scale};
        Face right = {(upper.value - mean) * scale, upper.half_slope * scale};
        if (!(small > 0.0f && left.value <= 0.0f && left.value >= -step_in && left.half_slope >= 0.0f))
            left = {-fallback, fallback};
        if (!(small > 0.0f && right.value >= 0.0f && right.value <= step_out && right.half_slope >= 0.0f))
            right = {fallback, fallback};
        fit(left, right);
        if (dips()) move_inflexions(left.value, right.value, step_in <= step_out);
    }

    INLINE void fit(Face left, Face right) {
        a0 = left.value;
        a1 = left.half_slope;
        a2 = right.half_slope - 3.0f * a1 - 4.0f * right.value - 6.0f * a0;
        a4 = right.half_slope - a1 - 3.0f * (a0 + right.value);
        a3 = -(a0 + a1) - (a2 + a4);
    }

    // Whether the slope has a negative minimum within the cell. With no real root, x is NaN and the answer is no.
    INLINE bool dips() const {
        const float discriminant = a3 * a3 - 2.5f * a2 * a4, root = discriminant * rsqrtf(discriminant);
        const float x = __fdividef(a3 > 0.0f ? -0.5f * a2 : root - a3, a3 > 0.0f ? a3 + root : 5.0f * a4);
        return (x >= 0.0f) & (x <= 1.0f) & (x * (a2 + a3 * x) < -0.5f * a1);
    }

    // Put both inflexion points at one edge, and limit the edges so that neither slope is negative.
    INLINE void move_inflexions(float left, float right, bool to_left) {
        const float l = fmaxf(left, right * (to_left ? -1.5f : -4.0f));
        const float r = fminf(right, left * (to_left ? -4.0f : -1.5f));
        const float left_slope = to_left ? (r + 4.0f * l) * (-1.0f / 3) : -3.0f * l - 2.0f * r;
        const float right_slope = to_left ? 3.0f * r + 2.0f * l : (l + 4.0f * r) * (1.0f / 3);
        fit({l, left_slope}, {r, right_slope});
    }

    INLINE float mass(float x) const { return x * (mean + unit * (a0 + x * (a1 + x * (a2 + x * (a3 + x * a4))))); }
};
