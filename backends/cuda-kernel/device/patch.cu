/* The kernels of patches and converted views. cuda-kernel/patch.h says what an item is. */
#include "item.h"
#include "mover.h"

#define REGISTERS 96

/* The lanes that lie outside the image, packed. Unless they are one constant, it takes them singly.
 */
XC_DEVICE xc_word padding_load(const xc_patch_args *args, const patch_task *task,
                               const patch_item *item, lane_format f)
{
    const bool even = !args->values_vary && (item->blank || args->padding == XCOPY_PAD_CONSTANT);
    const uint32_t wanted = even ? 0 : item->stored & ~item->direct;
    const lane_bits constant = padding_constant(args, item->channel);
    lane_bits bits[XC_WORD];
    XC_FOR_EACH_LANE (i, f.lanes)
        bits[i] = constant;

    row_spot spot = item_spot(args, item, f.lanes);
    lane_walk src = item_source(args, task, item, spot);
    lane_channels channels = item_channels(args, item, spot);
    XC_ROLLED
    for (uint32_t lane = 0; wanted >> lane; lane++) {
        if (wanted >> lane & 1) {
            uint64_t at = src.at;
            const bool read =
                !item->blank && row_fold(args, task, XC_AXIS_ROW, (uint32_t)spot.pixel, &at);
            const lane_bits value =
                read ? lane_load(at, f.src_size) : padding_constant(args, channels.first);
            XC_FOR_EACH_LANE (i, f.lanes)
                bits[i] = i == lane ? value : bits[i];
        }
        walk_step(&src, lane);
        channels_step(&channels, lane);
        spot.pixel += (int32_t)(spot.ends >> lane & 1);
    }
    return lanes_pack(bits, f.lanes, f.src_size);
}

/* Items that are alike. All that the loop over them needs is here, so that it stays in registers.
 */
typedef struct word_run {
    lane_walk src;
    uint64_t dst;
    uint64_t src_step, dst_step;
    uint32_t count;
    uint32_t direct;
    uint32_t from, to; /* the bytes of each word that are written */
    bool ragged;       /* they end a row within a sector, which memory must read too */
    bool contiguous;   /* each item's source can be loaded as a word */
    xc_word padding;
    lane_factors factors;
} word_run;

XC_DEVICE bool is_far_from_ends(const xc_patch_base *base, uint64_t src, uint32_t bytes)
{
    return src - 3 >= base->src_low && src + bytes + 3 <= base->src_high;
}

/* For an item of a scatter that writes the bytes from `start` up to `end`. */
XC_DEVICE bool item_is_ragged(const xc_patch_args *args, const patch_task *task,
                              const patch_item *item, uint32_t lanes, uint64_t start, uint64_t end)
{
    const patch_range row = task->inside[XC_AXIS_ROW];
    const uint32_t parts = args->axes[XC_AXIS_PIXEL].extent.value;
    return (item->position <= (int32_t)(row.first * parts) && start % XC_SECTOR) ||
           (item->position + (int32_t)lanes >= (int32_t)((row.first + row.count) * parts) &&
            end % XC_SECTOR);
}

XC_DEVICE void run_find(const xc_patch_args *args, const patch_task *task, const patch_item *item,
                        lane_format f, word_run *run)
{
    const xc_word none = {0};
    run->padding = item->stored != item->direct ? padding_load(args, task, item, f) : none;
    const row_spot spot = item_spot(args, item, f.lanes);
    const xc_patch_step step = task->steps[args->slot_step ? XC_AXIS_ROW : XC_AXIS_STEPPED];
    run->src = item_source(args, task, item, spot);
    run->dst = item->dst + (uint64_t)(int64_t)item->position * f.dst_size;
    run->src_step = args->indices * step.src;
    run->dst_step = args->indices * step.dst;
    run->direct = item->direct;
    run->from = xc_count_bits(~item->stored & (item->stored - 1)) * f.dst_size;
    run->to = run->from + xc_count_bits(item->stored) * f.dst_size;
    run->ragged = args->prefetch && item_is_ragged(args, task, item, f.lanes, run->dst + run->from,
                                                   run->dst + run->to);

    const uint32_t bytes = f.lanes * f.src_size;
    const uint64_t last = run->src.at + (run->count - 1) * run->src_step;
    run->contiguous = args->src_dense && item->direct == (1U << f.lanes) - 1 && bytes >= 4 &&
                      (f.src_size >= 4 || (run->src.at | run->src_step) % 4 == 0 ||
                       (is_far_from_ends(task->base, run->src.at, bytes) &&
                        is_far_from_ends(task->base, last, bytes)));
    if (f.converts && args->factors)
        factors_load(args, f, item_channels(args, item, spot), &run->factors);
}

/* Loads an item and the one `step` further on, and has both on their way before it needs either. */
XC_DEVICE void words_load(const xc_patch_args *args, const word_run *run, lane_format f,
                          uint64_t step, xc_word words[2])
{
    if (run->contiguous) {
        unaligned_load(run->src.at, step, f.lanes * f.src_size, words);
        return;
    }
    lane_bits bits[2][XC_WORD];
    if (run->direct == (1U << f.lanes) - 1 && args->axes[XC_AXIS_PIXEL].extent.value == 1) {
        lanes_load(bits, f, walk_even(run->src.at, run->src.across), step, UINT32_MAX);
    } else {
        lanes_unpack(bits[0], f.lanes, f.src_size, run->padding);
        lanes_unpack(bits[1], f.lanes, f.src_size, run->padding);
        lanes_load(bits, f, run->src, step, run->direct);
    }
    words[0] = lanes_pack(bits[0], f.lanes, f.src_size);
    words[1] = lanes_pack(bits[1], f.lanes, f.src_size);
}

XC_DEVICE void word_store(const xc_patch_args *args, const word_run *run, lane_format f,
                          xc_word word)
{
    if (f.converts) {
        lane_bits bits[XC_WORD];
        lanes_unpack(bits, f.lanes, f.src_size, word);
        lanes_convert(args, bits, f, &run->factors);
        word = lanes_pack(bits, f.lanes, f.dst_size);
    }
    if (run->to - run->from == f.lanes * f.dst_size)
        xc_store(run->dst, f.lanes * f.dst_size, word);
    else
        xc_word_store_part(run->dst, word, run->from, run->to);
}

/* Or each lane's offset, padding and masks would be kept in registers of their own. */
XC_DEVICE void run_forget(word_run *run)
{
    lane_bits across = lane_split(run->src.across);
    XC_FORGET(across.low);
    run->src.across = lane_join(across);
    XC_FORGET(run->src.ends);
    XC_FORGET(run->direct);
    XC_FORGET(run->from);
    XC_FORGET(run->to);
    XC_FORGET(run->padding.x);
    XC_FORGET(run->padding.y);
    XC_FORGET(run->padding.z);
    XC_FORGET(run->padding.w);
}

/* Returns how many items it has moved. */
XC_DEVICE uint32_t words_move(const xc_patch_args *args, const patch_task *task,
                              const patch_column *column, const patch_item *item, lane_format f)
{
    word_run run = {{0}};
    run.count = items_alike(args, task, column, item, f.lanes);
    run_find(args, task, item, f, &run);
    XC_ROLLED
    for (uint32_t left = run.count; left > 0;) {
        const uint32_t now = left > 1 ? 2 : 1;
        xc_word words[2];
        run_forget(&run);
        XC_UNROLLED
        for (uint32_t next = 2; next < 4; next++)
            if (args->reads_ahead && (run.direct & 1) && next < left)
                xc_read_ahead(run.src.at + next * run.src_step);
        if (run.ragged) {
            xc_prefetch(run.dst + run.from);
            xc_prefetch(run.dst + run.from + (now - 1) * run.dst_step);
        }
        words_load(args, &run, f, now > 1 ? run.src_step : 0, words);
        XC_ROLLED
        for (uint32_t i = 0; i < now; i++, left--) {
            word_store(args, &run, f, words[0]);
            words[0] = words[1];
            run.src.at += run.src_step;
            run.dst += run.dst_step;
        }
    }
    return run.count;
}

/* An item that is one element of any size. One that is not aligned goes a byte at a time. */
XC_DEVICE void element_move(const xc_patch_args *args, const patch_task *task,
                            const patch_item *item, lane_format f)
{
    const row_spot spot = item_spot(args, item, 1);
    const lane_channels channels = item_channels(args, item, spot);
    const uint64_t dst = spot_walk(args, spot, item->dst, task->steps[XC_AXIS_PIXEL].dst,
                                   task->steps[XC_AXIS_ROW].dst)
                             .at;
    uint64_t src = item_source(args, task, item, spot).at;
    lane_bits bits = {0, 0};
    if (item->blank || !row_fold(args, task, XC_AXIS_ROW, (uint32_t)spot.pixel, &src)) {
        bits = padding_constant(args, channels.first);
    } else if (args->unaligned) {
        XC_ROLLED
        for (uint32_t i = args->src.size; i-- > 0;)
            bits = lane_split(lane_join(bits) << 8 | xc_load(src + i, 1).x);
    } else {
        XC_WITH_CONSTANT_UNIT(args->src.size, size, bits = lane_load(src, size));
    }

    lane_factors factors = {{{0, 0}}};
    if (args->factors)
        factors_load(args, f, channels, &factors);
    if (args->src.type)
        lanes_convert(args, &bits, f, &factors);
    if (!args->unaligned)
        XC_WITH_CONSTANT_UNIT(args->dst.size, size, lane_store(dst, size, bits));
    XC_ROLLED
    for (uint32_t i = 0; args->unaligned && i < args->dst.size; i++)
        lane_store(dst + i, 1, lane_split(lane_join(bits) >> 8 * i));
}

XC_DEVICE void column_move(const xc_patch_args *args, const patch_task *task, patch_column column,
                           lane_format f)
{
    uint32_t moved;
    XC_ROLLED
    do {
        patch_item item;
        const bool writes = item_find(args, task, &column, f, &item);
        moved = writes && f.lanes > 1 ? words_move(args, task, &column, &item, f) : 1;
        if (writes && f.lanes == 1)
            element_move(args, task, &item, f);
    } while (column_step(args, task, moved, &column));
}

/* Has a loop for each pair of sizes of which the larger makes a word in so many lanes. */
XC_DEVICE void task_run(const xc_patch_args *args, const patch_task *task, patch_column column,
                        uint32_t lanes)
{
    const uint32_t wide = XC_WORD / lanes;
    if (lanes == 1) {
        const lane_format any = {1, 0, 0, true};
        column_move(args, task, column, any);
        return;
    }
    if (!args->src.type) {
        const lane_format copying = {lanes, wide, wide, false};
        column_move(args, task, column, copying);
        return;
    }
    XC_UNROLLED
    for (uint32_t size = wide; size > 0; size /= 2) {
        const lane_format widening = {lanes, size, wide, true},
                          narrowing = {lanes, wide, size, true};
        if (args->src.size == size && args->dst.size == wide)
            column_move(args, task, column, widening);
        else if (size < wide && args->dst.size == size)
            column_move(args, task, column, narrowing);
    }
}

XC_DEVICE void patches_run(const xc_patch_args *args, xc_thread self, uint32_t lanes)
{
    XC_FOR_EACH_TASK (number, args->tasks, self) {
        uint32_t column = number;
        const uint32_t patch = xc_divide(&column, args->columns);
        patch_task task;
        if (patch_find(args, patch, column == 0, &task))
            task_run(args, &task, column_find(args, &task, column), lanes);
    }
}

/* For a destination with gaps in its rows, and for elements that are not aligned. */
XC_KERNEL(patches_by_1, xc_patch_args)
{
    patches_run(args, self, 1);
}

XC_LEAN_KERNEL(patches_by_2, xc_patch_args, REGISTERS)
{
    patches_run(args, self, 2);
}

XC_LEAN_KERNEL(patches_by_4, xc_patch_args, REGISTERS)
{
    patches_run(args, self, 4);
}

XC_LEAN_KERNEL(patches_by_8, xc_patch_args, REGISTERS)
{
    patches_run(args, self, 8);
}

XC_LEAN_KERNEL(patches_by_16, xc_patch_args, REGISTERS)
{
    patches_run(args, self, 16);
}
