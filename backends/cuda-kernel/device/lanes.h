/*
 * The elements of an item, each in registers of its own: their loads, conversion and stores.
 * A lane_format is always a constant, so that every loop here unrolls.
 */
#ifndef XCOPY_CUDA_KERNEL_LANES_H
#define XCOPY_CUDA_KERNEL_LANES_H

#include "common/convert.h"
#include "cuda-kernel/patch.h"
#include "tasks.h"

#define XC_FOR_EACH_LANE(i, lanes) XC_UNROLLED for (uint32_t i = 0; (i) < (lanes); (i)++)

typedef struct lane_format {
    uint32_t lanes;
    uint32_t src_size, dst_size; /* 0: not known when compiling */
    bool converts;
} lane_format;

/* In halves, so that the compiler drops the upper one of a short element. */
typedef struct lane_bits {
    uint32_t low, high;
} lane_bits;

XC_DEVICE lane_bits lane_split(uint64_t bits)
{
    const lane_bits halves = {(uint32_t)bits, (uint32_t)(bits >> 32)};
    return halves;
}

XC_DEVICE uint64_t lane_join(lane_bits bits)
{
    return (uint64_t)bits.high << 32 | bits.low;
}

XC_DEVICE lane_bits lane_load(uint64_t at, uint32_t size)
{
    const xc_word word = xc_load(at, size);
    const lane_bits bits = {word.x, word.y};
    return bits;
}

XC_DEVICE void lane_store(uint64_t at, uint32_t size, lane_bits bits)
{
    const xc_word word = {bits.low, bits.high};
    xc_store(at, size, word);
}

/* The way from each element of an item to the next. */
typedef struct lane_walk {
    uint64_t at;
    uint64_t along, across; /* within a pixel, and from its last element to the next pixel */
    uint32_t ends;          /* a bit for each lane that is the last of its pixel */
} lane_walk;

XC_DEVICE void walk_step(lane_walk *walk, uint32_t lane)
{
    walk->at += walk->ends >> lane & 1 ? walk->across : walk->along;
}

XC_DEVICE lane_walk walk_even(uint64_t at, uint64_t step)
{
    const lane_walk even = {at, step, step, 0};
    return even;
}

XC_DEVICE void lanes_unpack(lane_bits *bits, uint32_t lanes, uint32_t size, xc_word word)
{
    const uint32_t parts[] = {word.x, word.y, word.z, word.w};
    XC_FOR_EACH_LANE (i, lanes) {
        const uint32_t part = parts[i * size / 4];
        bits[i].low = size < 4 ? part >> i * size % 4 * 8 & ((1U << 8 * size) - 1) : part;
        bits[i].high = size == 8 ? parts[2 * i + 1] : 0;
    }
}

XC_DEVICE xc_word lanes_pack(const lane_bits *bits, uint32_t lanes, uint32_t size)
{
    uint32_t parts[4] = {0};
    XC_FOR_EACH_LANE (i, lanes) {
        parts[i * size / 4] += bits[i].low << i * size % 4 * 8;
        if (size == 8)
            parts[2 * i + 1] = bits[i].high;
    }
    const xc_word word = {parts[0], parts[1], parts[2], parts[3]};
    return word;
}

/* Loads 4, 8 or 16 bytes from `at`, and from `step` on. It may read up to three more on either
 * side. */
XC_DEVICE void unaligned_load(uint64_t at, uint64_t step, uint32_t bytes, xc_word words[2])
{
    if ((at | step) % bytes == 0) {
        words[0] = xc_load(at, bytes);
        words[1] = xc_load(at + step, bytes);
        return;
    }
    uint32_t parts[2][5] = {{0}};
    XC_FOR_EACH_LANE (k, 2) {
        const uint64_t start = at + k * step;
        XC_FOR_EACH_LANE (i, bytes / 4 + 1)
            if (i < bytes / 4 || start % 4)
                parts[k][i] = xc_load(start - start % 4 + 4ULL * i, 4).x;
    }
    XC_FOR_EACH_LANE (k, 2) {
        const uint32_t *part = parts[k], shift = (uint32_t)(at + k * step) % 4 * 8;
        const xc_word word = {
            xc_funnel(part[0], part[1], shift), xc_funnel(part[1], part[2], shift),
            xc_funnel(part[2], part[3], shift), xc_funnel(part[3], part[4], shift)};
        words[k] = word;
    }
}

/* Loads the lanes that are wanted of an item, and of the one `step` further on. */
XC_DEVICE void lanes_load(lane_bits bits[2][XC_WORD], lane_format f, lane_walk walk, uint64_t step,
                          uint32_t wanted)
{
    XC_FOR_EACH_LANE (i, f.lanes) {
        if (wanted >> i & 1) {
            bits[0][i] = lane_load(walk.at, f.src_size);
            bits[1][i] = lane_load(walk.at + step, f.src_size);
        }
        walk_step(&walk, i);
    }
}

/* The channels of an item's elements, which step as in a lane_walk. */
typedef struct lane_channels {
    uint32_t first, along, across, ends;
    uint32_t wanted; /* the lanes that have one */
} lane_channels;

XC_DEVICE void channels_step(lane_channels *channels, uint32_t lane)
{
    channels->first += channels->ends >> lane & 1 ? channels->across : channels->along;
}

/* Each lane's scale and offset. The compiler keeps only the kind that its types need. */
typedef struct lane_factors {
    xc_float_factors floats[XC_WORD];
    xcopy_factors doubles[2];
} lane_factors;

XC_DEVICE bool lanes_need_doubles(const xc_patch_args *args, lane_format f)
{
    return f.src_size ? f.src_size == 8 || f.dst_size == 8
                      : xc_needs_doubles((xcopy_type)args->src.type, (xcopy_type)args->dst.type);
}

XC_DEVICE void factors_load(const xc_patch_args *args, lane_format f, lane_channels channels,
                            lane_factors *factors)
{
    const void *table = xc_table_find(args, args->factors);
    XC_FOR_EACH_LANE (i, f.lanes) {
        const uint32_t channel = channels.wanted >> i & 1 ? channels.first : 0;
        const uint32_t at = xc_factors_place(channel, f.lanes, args->factors_pitch);
        if (lanes_need_doubles(args, f))
            factors->doubles[i] = ((const xcopy_factors *)table)[at];
        else
            factors->floats[i] = ((const xc_float_factors *)table)[at];
        channels_step(&channels, i);
    }
}

/* One type's case of a switch. Where the elements' size is known, those of other sizes are empty.
 */
#define LANES_CASE(type, size, statement)                                                          \
    case type:                                                                                     \
        XC_FOR_EACH_LANE (i, !(size) || xcopy_type_size(type) == (size) ? f.lanes : 0)             \
            (statement);                                                                           \
        break;
#define TO_FLOATS(type) LANES_CASE(type, f.src_size, values[i] = xc_to_float(bits[i].low, type))
#define TO_DOUBLES(type)                                                                           \
    LANES_CASE(type, f.src_size, values[i] = xc_to_double(lane_join(bits[i]), type))
#define FROM_FLOATS(type) LANES_CASE(type, f.dst_size, bits[i].low = xc_from_float(values[i], type))
#define FROM_DOUBLES(type)                                                                         \
    LANES_CASE(type, f.dst_size, bits[i] = lane_split(xc_from_double(values[i], type)))
#define LANES_SWITCH(type, types, each)                                                            \
    switch (type) {                                                                                \
        types(each)                                                                                \
    }

XC_DEVICE void lanes_convert(const xc_patch_args *args, lane_bits *bits, lane_format f,
                             const lane_factors *factors)
{
    if (lanes_need_doubles(args, f)) {
        double values[2] = {0};
        LANES_SWITCH(args->src.type, XC_TYPES, TO_DOUBLES)
        if (args->factors)
            XC_FOR_EACH_LANE (i, f.lanes)
                values[i] = xc_double_scale(values[i], factors->doubles[i].scale,
                                            factors->doubles[i].offset);
        LANES_SWITCH(args->dst.type, XC_FLOAT_TYPES, FROM_DOUBLES)
    } else {
        float values[XC_WORD] = {0};
        LANES_SWITCH(args->src.type, XC_TYPES, TO_FLOATS)
        if (args->factors)
            XC_FOR_EACH_LANE (i, f.lanes)
                values[i] =
                    xc_float_scale(values[i], factors->floats[i].scale, factors->floats[i].offset);
        LANES_SWITCH(args->dst.type, XC_FLOAT_TYPES, FROM_FLOATS)
    }
}

#endif
