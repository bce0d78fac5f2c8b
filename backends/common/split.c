#include "common/split.h"

xc_split xc_split_grid(uint64_t width, uint64_t height, uint64_t depth, uint64_t limit)
{
    xc_split split = {.extent = {width, height, depth}, .count = 1};
    uint64_t room = xc_max(limit, XC_SPLIT_GRAIN);
    for (int axis = 0; axis < 3; axis++) {
        const uint64_t extent = split.extent[axis], grain = axis == 0 ? XC_SPLIT_GRAIN : 1;
        if (extent <= room) {
            split.step[axis] = extent;
            split.parts[axis] = 1;
            room /= extent;
            continue;
        }
        const uint64_t fewest = xc_divide_up(extent, room - room % grain);
        split.step[axis] = xc_round_up(xc_divide_up(extent, fewest), grain);
        split.parts[axis] = xc_divide_up(extent, split.step[axis]);
        split.count *= split.parts[axis];
        room = 1;
    }
    return split;
}

xc_part xc_split_part(const xc_split *split, uint64_t index)
{
    uint64_t at[3], length[3];
    for (int axis = 0; axis < 3; axis++) {
        at[axis] = index % split->parts[axis] * split->step[axis];
        length[axis] = xc_min(split->step[axis], split->extent[axis] - at[axis]);
        index /= split->parts[axis];
    }
    return (xc_part){at[0], at[1], at[2], length[0], length[1], length[2]};
}

/* Takes in hand the boxes from `chunks->box` on that share a chunk, or one that needs several. */
static void chunks_take(xc_chunks *chunks)
{
    const xcopy_box *boxes = chunks->work->boxes + chunks->box;
    const size_t left = chunks->work->count - chunks->box;
    uint64_t room = chunks->limit;
    size_t count = 0;
    for (; count < left; count++) {
        const uint64_t bytes = xc_chunk_box_bytes(&boxes[count]);
        if (bytes > room)
            break;
        room -= bytes;
    }
    chunks->boxes = xc_max(count, 1);
    chunks->split = xc_split_grid(boxes->width, boxes->height, boxes->depth, chunks->limit);
}

static void chunks_advance(xc_chunks *chunks)
{
    chunks->first += chunks->split.count;
    chunks->box += chunks->boxes;
    chunks_take(chunks);
}

xc_chunks xc_chunks_start(const xcopy_memcpy3d_work *work, uint64_t limit)
{
    xc_chunks chunks = {.work = work, .limit = limit};
    chunks_take(&chunks);
    return chunks;
}

uint64_t xc_chunks_count(xc_chunks chunks)
{
    while (chunks.box + chunks.boxes < chunks.work->count)
        chunks_advance(&chunks);
    return chunks.first + chunks.split.count;
}

xcopy_memcpy3d_work xc_chunks_at(xc_chunks *chunks, uint64_t index, xcopy_box *part)
{
    while (index - chunks->first >= chunks->split.count)
        chunks_advance(chunks);
    const xcopy_box *box = &chunks->work->boxes[chunks->box];
    if (chunks->split.count == 1)
        return (xcopy_memcpy3d_work){box, chunks->boxes};

    *part = xc_box_part(box, xc_split_part(&chunks->split, index - chunks->first));
    return (xcopy_memcpy3d_work){part, 1};
}
