#include "cuda-kernel/patch_plan.h"

#include <string.h>

#include "cuda-kernel/cut.h"

enum {
    WIDEST_UNIT = 8,
    LONG_PIXEL = 256, /* bytes, from which its ragged ends matter little */
    STORED_RUN = 64,  /* the bytes of one row that a warp writes in a transpose */
    LONG_COLUMN = 32,
    SHORT_COLUMN = 8, /* where a border is read element by element, a long one would finish late */
    BUSY_THREADS = XC_LAUNCH_LIMIT / 8192, /* with fewer, the GPU would not be full */
};

static const int64_t *strides_of(const xc_patches *all, uint64_t base, xc_end end)
{
    return xc_is_image_side(all, end) ? all->request->patches.images[base].strides
                                      : all->strides[end];
}

static bool is_spatial(const xc_patch_plan *plan, const xc_planned_axis *axis)
{
    return axis->own >= 0 && (uint32_t)axis->own < plan->all->format.dimensions;
}

int64_t xc_planned_stride(const xc_patch_plan *plan, const xc_planned_axis *axis, uint64_t base,
                          xc_end end)
{
    if (axis->own < 0)
        return axis->own == XC_AXIS_BYTES ? (int64_t)plan->sizes[end] : 0;
    const int64_t stride = strides_of(plan->all, base, end)[axis->own];
    return axis->backwards ? -stride : stride;
}

uint64_t xc_planned_start(const xc_patch_plan *plan, uint64_t base, xc_end end)
{
    const xc_patches *all = plan->all;
    const bool image = xc_is_image_side(all, end);
    int64_t offset = xc_portion_offset(all, plan->box, image ? all->format.dimensions : 0,
                                       strides_of(all, base, end));
    for (const xc_planned_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++)
        if (axis->backwards)
            offset -= (int64_t)(axis->extent - 1) * xc_planned_stride(plan, axis, base, end);
    return (uintptr_t)xc_patches_start(all, base, end) + (uint64_t)offset;
}

/* How many bases can have strides of their own. */
static uint64_t strided_bases(const xc_patch_plan *plan)
{
    return plan->all->pairs ? 1 : plan->bases;
}

/* Whether, on one side of every base, `outer` steps over the whole of `inner`. */
static bool continues(const xc_patch_plan *plan, const xc_planned_axis *inner,
                      const xc_planned_axis *outer, xc_end end)
{
    for (uint64_t base = 0; base < strided_bases(plan); base++)
        if ((uint64_t)xc_planned_stride(plan, outer, base, end) !=
            (uint64_t)xc_planned_stride(plan, inner, base, end) * inner->extent)
            return false;
    return true;
}

/* Lists the axes in the destination's order, and merges those of channels that are dense. */
static void axes_list(xc_patch_plan *plan)
{
    const xc_patches *all = plan->all;
    const xcopy_patch_format *format = &all->format;
    const uint64_t parts = format->cast ? 1 : format->element_size;
    uint8_t order[XC_MAX_AXES];
    xc_axes_order(format->rank, plan->box->shape, all->strides[XC_DST], order);
    plan->axes[0] = (xc_planned_axis){parts, !format->cast && format->value_count, XC_AXIS_BYTES};
    plan->rank = 1;
    for (uint32_t i = 0; i < format->rank; i++) {
        const bool channels = order[i] == format->rank - 1 && xc_has_channels(format);
        xc_planned_axis axis = {plan->box->shape[order[i]], channels ? (int64_t)parts : 0,
                                order[i]};
        xc_planned_axis *inner = &plan->axes[plan->rank - 1];
        const bool spatial = is_spatial(plan, &axis);
        if (!spatial && axis.extent == 1)
            continue;
        axis.backwards = !spatial && all->strides[XC_DST][order[i]] < 0;
        axis.channel = axis.backwards ? -axis.channel : axis.channel;
        if (!spatial && !is_spatial(plan, inner) && inner->backwards == axis.backwards &&
            axis.channel == inner->channel * (int64_t)inner->extent &&
            continues(plan, inner, &axis, XC_SRC) && continues(plan, inner, &axis, XC_DST))
            inner->extent *= axis.extent;
        else
            plan->axes[plan->rank++] = axis;
    }
}

/* The bitwise OR of one side's addresses, and of its strides but for those of `skipped` axes. */
static uint64_t address_bits(const xc_patch_plan *plan, xc_end end, uint32_t skipped)
{
    const xcopy_paging paging = xc_patches_paging(plan->all, end);
    uint64_t bits = (uint64_t)(paging.stride | paging.page_stride);
    for (uint64_t base = 0; base < plan->bases; base++)
        bits |= xc_planned_start(plan, base, end);
    for (uint64_t base = 0; base < strided_bases(plan); base++)
        for (uint32_t i = skipped; i < plan->rank; i++)
            bits |= (uint64_t)xc_planned_stride(plan, &plan->axes[i], base, end);
    return bits;
}

/* Turns the axis of bytes into one of the widest units. Returns whether elements are unaligned. */
static bool units_choose(xc_patch_plan *plan)
{
    const uint64_t src = address_bits(plan, XC_SRC, 1), dst = address_bits(plan, XC_DST, 1);
    if (plan->all->format.cast)
        return src % plan->sizes[XC_SRC] || dst % plan->sizes[XC_DST];
    const uint64_t unit = xc_alignment(src | dst | plan->axes[0].extent, WIDEST_UNIT);
    uint64_t bits = unit;
    for (uint32_t i = 1; i < plan->rank; i++)
        bits |= (uint64_t)plan->axes[i].channel;
    plan->sizes[XC_SRC] = plan->sizes[XC_DST] = xc_alignment(bits, WIDEST_UNIT);
    plan->axes[0].extent /= plan->sizes[XC_DST];
    for (uint32_t i = 1; i < plan->rank; i++)
        plan->axes[i].channel /= (int64_t)plan->sizes[XC_DST];
    return false;
}

/* Moves an axis down to `to`, past those between. */
static void axis_move(xc_patch_plan *plan, uint32_t from, uint32_t to)
{
    const xc_planned_axis axis = plan->axes[from];
    memmove(&plan->axes[to + 1], &plan->axes[to], (from - to) * sizeof axis);
    plan->axes[to] = axis;
}

/* Leaves the pixel's axis and the row's in front. One that is short would waste lanes by itself. */
static void row_choose(xc_patch_plan *plan)
{
    const xc_planned_axis none = {1, 0, XC_AXIS_NONE};
    if (plan->axes[0].extent == 1)
        memmove(plan->axes, plan->axes + 1, --plan->rank * sizeof none);
    const xc_planned_axis *first = plan->axes;
    const uint64_t bytes = first->extent * plan->sizes[XC_DST];
    const bool fills = first->extent % plan->lanes ? bytes >= LONG_PIXEL : bytes >= XC_SECTOR;
    if (plan->rank < 2 || is_spatial(plan, first) || fills) {
        plan->axes[plan->rank] = none;
        axis_move(plan, plan->rank++, XC_AXIS_PIXEL);
    }
    while (plan->rank < XC_TASK_AXES)
        plan->axes[plan->rank++] = none;
}

/* The source's fastest axis if that is not the row's, else 0. A short pixel goes with any. */
static uint32_t cross_find(const xc_patch_plan *plan)
{
    uint32_t found = 0;
    uint64_t least = UINT64_MAX;
    const bool short_pixel = plan->axes[XC_AXIS_PIXEL].extent * plan->sizes[XC_SRC] < XC_SECTOR;
    for (uint32_t i = short_pixel; i < plan->rank; i++) {
        const uint64_t stride = xc_abs(xc_planned_stride(plan, &plan->axes[i], 0, XC_SRC));
        if (plan->axes[i].extent > 1 && stride && stride < least) {
            least = stride;
            found = i;
        }
    }
    return found < XC_AXIS_CROSS ? 0 : found;
}

/* Brings the cross axis and every spatial one into the task. Returns whether there is the first. */
static bool task_choose(xc_patch_plan *plan)
{
    uint32_t cross = cross_find(plan), spatial = 0;
    for (uint32_t i = XC_AXIS_CROSS; i < plan->rank; i++)
        spatial += i != cross && is_spatial(plan, &plan->axes[i]);
    if (spatial == XC_TASK_AXES - XC_AXIS_CROSS)
        cross = 0;
    if (cross)
        axis_move(plan, cross, XC_AXIS_CROSS);
    for (uint32_t i = XC_AXIS_CROSS + (cross > 0); i < XC_TASK_AXES; i++) {
        uint32_t next = i;
        while (spatial == XC_TASK_AXES - i && !is_spatial(plan, &plan->axes[next]))
            next++;
        axis_move(plan, next, i);
        spatial -= is_spatial(plan, &plan->axes[i]);
    }
    return cross > 0;
}

static bool row_is_dense(const xc_patch_plan *plan, xc_end end)
{
    const xc_planned_axis element = {1, 0, XC_AXIS_BYTES};
    const xc_planned_axis *pixel = &plan->axes[XC_AXIS_PIXEL], *row = &plan->axes[XC_AXIS_ROW];
    if (pixel->extent == 1)
        return continues(plan, &element, row, end);
    return continues(plan, &element, pixel, end) && continues(plan, pixel, row, end);
}

/* The most items that a row has, wherever it starts. */
static uint64_t slots_count(const xc_patch_plan *plan)
{
    const uint64_t word = plan->lanes * plan->sizes[XC_DST];
    const uint64_t length = plan->axes[XC_AXIS_PIXEL].extent * plan->axes[XC_AXIS_ROW].extent;
    uint64_t bits = address_bits(plan, XC_DST, XC_AXIS_CROSS);
    if (plan->all->format.scatter && is_spatial(plan, &plan->axes[XC_AXIS_ROW]))
        bits |= plan->axes[XC_AXIS_PIXEL].extent * plan->sizes[XC_DST];
    const uint64_t lead =
        plan->lanes > 1 ? (word - xc_alignment(bits, word)) / plan->sizes[XC_DST] : 0;
    return xc_divide_up(lead + length, plan->lanes);
}

/* The items that a warp takes of each row in a transpose, which cut a row into equal groups. */
static uint64_t group_choose(const xc_kernel_call *call, const xc_patch_plan *plan, uint64_t slots)
{
    const uint64_t word = plan->lanes * plan->sizes[XC_DST];
    const uint64_t run = xc_across_pcie(&call->request->dst) ? XC_LINE : STORED_RUN;
    const uint64_t wanted = xc_max(run / word, XC_WARP / plan->axes[XC_AXIS_CROSS].extent);
    const uint64_t group = xc_divide_up(slots, xc_divide_up(slots, wanted));
    return xc_min(xc_round_up(group, XC_SECTOR / word), slots);
}

/* Along an axis of channels, each item has to look its factors up. */
static uint64_t stepping_merit(const xc_planned_axis *axis, uint64_t length)
{
    return xc_min(axis->extent, axis->channel ? xc_min(length, 2) : length);
}

/* Makes the slowest of the axes that give the longest columns the stepped one. */
static void stepped_choose(xc_patch_plan *plan, bool transposes, uint64_t length)
{
    uint32_t best = XC_AXIS_STEPPED;
    for (uint32_t i = XC_AXIS_MIDDLE; i >= (transposes ? XC_AXIS_MIDDLE : XC_AXIS_CROSS); i--)
        if (stepping_merit(&plan->axes[best], length) < stepping_merit(&plan->axes[i], length))
            best = i;
    for (; best < XC_AXIS_STEPPED; best++)
        axis_move(plan, best + 1, best);
}

/* Describes the step from one item of a column to the next. */
static void stride_describe(const xc_patch_plan *plan, xc_patch_args *args)
{
    const xc_planned_axis *axis = &plan->axes[args->slot_step ? XC_AXIS_ROW : XC_AXIS_STEPPED];
    const uint64_t stride =
        args->slot_step ? (uint64_t)args->slot_step * plan->lanes : args->index_step;
    const uint64_t parts = args->slot_step ? plan->axes[XC_AXIS_PIXEL].extent : 1;
    args->stride = xc_divisor_make(stride);
    args->indices = (uint32_t)(stride / parts);
    args->regular = stride % parts == 0 && !axis->channel;
    for (uint64_t base = 0; base < strided_bases(plan); base++)
        args->regular &= args->indices * (uint64_t)xc_planned_stride(plan, axis, base, XC_DST) %
                             (plan->lanes * plan->sizes[XC_DST]) ==
                         0;
}

/* Longer columns look their patch up less often, and shorter ones spread over more SMs. */
static void columns_choose(const xc_kernel_call *call, xc_patch_plan *plan, bool transposes,
                           xc_patch_args *args)
{
    const uint64_t slots = slots_count(plan);
    uint64_t rows = 1, outers = 1;
    for (uint32_t i = XC_AXIS_CROSS; i < plan->rank; i++)
        *(i < XC_TASK_AXES ? &rows : &outers) *= plan->axes[i].extent;
    const uint64_t items = xc_mul(slots * rows * outers, plan->all->count * plan->all->pair_count);
    const uint64_t longest = plan->all->format.padding ? SHORT_COLUMN : LONG_COLUMN;
    const uint64_t length = xc_max(xc_min(items / BUSY_THREADS, longest), 1);
    stepped_choose(plan, transposes, length);

    const uint64_t extent = plan->axes[XC_AXIS_STEPPED].extent;
    const uint64_t parts = plan->axes[XC_AXIS_PIXEL].extent;
    uint64_t group = transposes ? group_choose(call, plan, slots) : slots;
    uint64_t groups = xc_divide_up(slots, group), firsts = extent;
    if (stepping_merit(&plan->axes[XC_AXIS_STEPPED], length) >= xc_min(length, slots / XC_WARP)) {
        args->index_step = (uint32_t)(firsts = xc_divide_up(extent, length));
    } else {
        group = transposes ? group : XC_WARP;
        groups = xc_divide_up(slots, group * length);
        /* Steps of whole pixels keep a column's items alike, which is worth some idle threads. */
        groups = xc_round_up(groups, parts <= 4 * groups ? parts : 1);
        args->slot_step = (uint32_t)(groups * group);
    }
    args->slots = (uint32_t)slots;
    args->group = xc_divisor_make(group);
    args->groups = xc_divisor_make(groups);
    args->columns = xc_divisor_make(group * groups * (rows / extent) * firsts);
    args->outers = xc_divisor_make(outers);
}

xc_patch_axis xc_planned_axis_make(const xc_patch_plan *plan, const xc_planned_axis *axis)
{
    xc_patch_axis made = {xc_divisor_make(axis->extent), (int32_t)axis->channel, -1};
    if (is_spatial(plan, axis)) {
        made.column = axis->own;
        made.first = (uint32_t)plan->box->first[axis->own];
        made.whole = (uint32_t)plan->all->shape[axis->own];
    }
    return made;
}

static void axes_describe(const xc_patch_plan *plan, xc_patch_args *args)
{
    for (uint32_t i = 0; i < plan->rank; i++) {
        const xc_planned_axis *axis = &plan->axes[i];
        if (i < XC_TASK_AXES)
            args->axes[i] = xc_planned_axis_make(plan, axis);
        if (axis->channel < 0)
            args->first_channel += (uint32_t)((int64_t)(axis->extent - 1) * -axis->channel);
    }
    args->outer_rank = plan->rank - XC_TASK_AXES;
    for (uint64_t lane = 0; lane < plan->lanes; lane += plan->axes[XC_AXIS_PIXEL].extent)
        args->pixel_starts |= 1U << lane;
    const xcopy_patch_format *format = &plan->all->format;
    const bool varies = plan->axes[XC_AXIS_PIXEL].channel || plan->axes[XC_AXIS_ROW].channel;
    args->values_vary = varies && format->value_count > (format->cast != NULL);
}

void xc_patch_plan_make(const xc_kernel_call *call, const xc_patches *all, const xc_portion *box,
                        xc_patch_plan *plan, xc_patch_args *args)
{
    const xcopy_patch_work *work = &all->request->patches;
    plan->all = all;
    plan->box = box;
    plan->bases = all->pairs ? all->pair_count : work->image_index.ptr ? work->image_count : 1;
    for (xc_end end = XC_SRC; end <= XC_DST; end++)
        plan->sizes[end] = all->format.cast ? all->sizes[end] : 1;
    axes_list(plan);
    args->unaligned = units_choose(plan);
    plan->lanes = (uint32_t)(XC_WORD / xc_max(plan->sizes[XC_SRC], plan->sizes[XC_DST]));
    row_choose(plan);
    const bool transposes = task_choose(plan);
    args->src_dense = row_is_dense(plan, XC_SRC);
    if (args->unaligned || !row_is_dense(plan, XC_DST))
        plan->lanes = 1;
    columns_choose(call, plan, transposes, args);
    args->prefetch = all->format.scatter && !args->slot_step && xc_call_writes_locally(call);
    const uint64_t row = plan->axes[XC_AXIS_PIXEL].extent * plan->axes[XC_AXIS_ROW].extent;
    args->reads_ahead = !xc_across_pcie(&call->request->src) &&
                        (transposes || row * plan->sizes[XC_SRC] >= XC_LINE);
    stride_describe(plan, args);
    axes_describe(plan, args);
}
