/*
 * The parameters of the kernels for patches and converted views.
 *
 * A row is the destination's fastest axis, or its fastest two, as channels and pixels are. An item
 * is an aligned word of a row, with as many elements as make 16 bytes in the wider of the two
 * types. There is a kernel for each such number. In a row with gaps, an item is one element.
 *
 * Where the source runs along another axis, a warp takes a few items from each of many rows. Its
 * loads and stores then both use whole sectors, and the transpose needs no shared memory.
 */
#ifndef XCOPY_CUDA_KERNEL_PATCH_H
#define XCOPY_CUDA_KERNEL_PATCH_H

#include "cuda-kernel/kernels.h"

/* The axes that columns are numbered by, among them every spatial one. Any others are outer axes.
 */
enum {
    XC_AXIS_PIXEL, /* the faster axis of a row that has two; never spatial */
    XC_AXIS_ROW,
    XC_AXIS_CROSS, /* the source's fastest, in a transpose */
    XC_AXIS_MIDDLE,
    XC_AXIS_STEPPED,
    XC_TASK_AXES
};

typedef struct xc_patch_axis {
    xc_divisor extent; /* in this launch */
    int32_t channel;   /* the step in the tables of factors and values */
    /* For a spatial axis: its place in an origin, and the launch's start in the patch's extent. */
    int32_t column;
    uint32_t first, whole;
} xc_patch_axis;

typedef struct __attribute__((aligned(XC_WORD))) xc_patch_step {
    uint64_t src, dst; /* strides, which wrap */
} xc_patch_step;

/* An image, or a pair. */
typedef struct __attribute__((aligned(XC_WORD))) xc_patch_base {
    uint64_t src, dst;
    uint64_t src_low, src_high; /* what may be read */
    uint32_t extents[XCOPY_MAX_DIMENSIONS];
    uint32_t first_step; /* it has one for each axis */
} xc_patch_base;

typedef struct __attribute__((aligned(8))) xc_float_factors {
    float scale, offset;
} xc_float_factors;

/* A thread's channels are `lanes` neighbours, so a table is laid out for warps to read it in order.
 */
XCOPY_INLINE uint32_t xc_factors_place(uint32_t channel, uint32_t lanes, uint32_t pitch)
{
    return channel % lanes * pitch + channel / lanes;
}

typedef struct xc_patch_side {
    xc_list index;
    uint64_t bound;
    xcopy_paging paging;
    uint32_t size; /* of an element: 1, 2, 4 or 8 */
    uint32_t type; /* xcopy_type, or 0 if bits are only copied */
} xc_patch_side;

/*
 * A task is one thread's column of items, which are evenly spaced along the stepped axis or along
 * the row. Tasks are numbered by pair, entry, outer axes and column; columns by the stepped axis,
 * the middle one, the group of items within the row, the cross axis, and the place in the group.
 */
typedef struct xc_patch_args {
    xc_tasks tasks;
    xc_divisor columns, outers, count;
    xc_divisor group, groups;
    uint32_t slots;                 /* the most items that a row has */
    uint32_t index_step, slot_step; /* from one item of a column to the next; the other is 0 */
    xc_divisor stride;              /* the same step, in indices or in elements of the row */
    uint32_t indices;               /* and in indices of the stepped axis, or the row's */
    xc_entries entries;
    xc_patch_side src, dst;
    xc_list origins, sizes, image_index;
    uint32_t first_image, image_window, image_count;
    uint32_t dimensions;

    xc_patch_axis axes[XC_TASK_AXES];
    uint32_t outer_rank, first_channel, factors_pitch;
    uint32_t pixel_starts; /* bit i * extent, for the pixel's axis */
    xc_table outer_axes, bases, steps;
    xc_table factors; /* of xcopy_factors or xc_float_factors, or none */
    xc_table values;  /* of uint64_t, or none */

    uint8_t padding;
    bool scatter;
    bool src_dense;   /* a row is contiguous there */
    bool unaligned;   /* elements go a byte at a time */
    bool prefetch;    /* the sectors that a row only partly covers */
    bool reads_ahead; /* of the items in flight, which pays if most of each line is used */
    bool values_vary; /* along a row */
    bool regular;     /* a column's items have the same channels, and the same place in a word */
    uint64_t tables[XC_INLINE_LISTS / 8] __attribute__((aligned(XC_WORD)));
} xc_patch_args;

#endif
