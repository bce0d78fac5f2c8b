/* Copies the pairs of a request in the form of views, for each of its entries. */
#include "common/host/columns.h"
#include "common/host/tiling.h"
#include "common/parts.h"
#include "common/runs.h"

#define FEW_RUNS 8             /* a block with no more is not worth a pass of its own */
#define BAND_BYTES (256 << 10) /* of blocks that interleave: it stays in the second cache */

/* Where the blocks of the entries that run lie, from `first` up to `end`. */
static void read_entries(const xcopy_view_work *work, const xcopy_layout *layout, uint64_t first,
                         uint64_t end, xc_places *blocks, uint64_t *fault)
{
    const xcopy_dma_work lists = xc_view_lists(work);
    const xcopy_paging src_paging = layout->src, dst_paging = layout->dst;
    size_t count = 0;
    for (uint64_t entry = first; entry < end; entry++) {
        uint64_t src, dst;
        if (xc_entry_read(&lists, entry, &src, &dst, fault))
            blocks->at[count++] = (xc_point){xcopy_block_offset(src_paging, src),
                                             xcopy_block_offset(dst_paging, dst)};
    }
    blocks->count = count;
}

static bool has_columns(const xcopy_layout *layout)
{
    return xc_blocks_interleave(layout, XC_SRC) || xc_blocks_interleave(layout, XC_DST);
}

/* One run of every block, and then the next. */
static void copy_across(const xc_host_copier *copier, const xcopy_pair *pair,
                        const xc_places *blocks)
{
    const xcopy_layout *layout = pair->layout;
    xc_rows rows = {.dst_pitch = layout->dst.stride | layout->dst.page_stride,
                    .width = layout->width,
                    .count = blocks->count,
                    .cache = has_columns(layout) ? 0 : copier->cache};
    xc_grid runs;
    xc_grid_init(&runs, layout);
    xc_point at = {0, 0};
    do {
        rows.dst = pair->dst + at.dst;
        rows.src = pair->src + at.src;
        copier->isa->copy_listed(&rows, blocks->at);
    } while (xc_grid_next(&runs, &at));
}

static void copy_each(xc_tiling *tiling, const xcopy_pair *pair, const xc_places *blocks)
{
    for (const xc_point *at = blocks->at, *end = at + blocks->count; at < end; at++)
        xc_tiling_copy(tiling, pair->dst + at->dst, pair->src + at->src,
                       at + 1 < end ? at[1].src - at->src : 0);
}

/* For pairs that share a layout, which is then planned once. */
static void copy_alike(const xc_host_copier *copier, const xcopy_view_work *work, uint64_t first,
                       uint64_t end, uint64_t *fault)
{
    const xcopy_layout *layout = work->pairs->layout;
    const uint64_t runs = xc_axes_points(layout->axes, layout->rank);
    const bool across =
        runs <= xc_min(FEW_RUNS, end - first) || (has_columns(layout) && end - first >= FEW_RUNS);
    xc_tiling tiling;
    if (!across)
        xc_tiling_plan(&tiling, copier, layout, work->pair_count * (end - first));
    for (; first < end; first += XC_MAX_PLACES) {
        xc_places blocks;
        read_entries(work, layout, first, xc_min(first + XC_MAX_PLACES, end), &blocks, fault);
        for (uint64_t i = 0; blocks.count && i < work->pair_count; i++) {
            if (across)
                copy_across(copier, &work->pairs[i], &blocks);
            else
                copy_each(&tiling, &work->pairs[i], &blocks);
        }
    }
    if (!across)
        xc_tiling_release(&tiling);
}

/*
 * Where blocks share lines on both sides, all the entries go through one band of them, and then the
 * next. If only one side's do, bands would cut the other's runs too short.
 */
static void copy_in_bands(const xc_isa *isa, xcopy_view_work work, uint64_t first, uint64_t entries,
                          uint64_t *fault)
{
    work.count = entries;
    xc_view_chunks bands;
    xc_view_chunks_start(&bands, &work, (xc_part_bounds){BAND_BYTES, XC_DST, 1});
    xcopy_view_work part = work;
    for (uint64_t i = 0, count = xc_view_chunks_count(bands); i < count; i++) {
        xc_view_chunk band;
        xc_view_chunks_at(&bands, i, &band);
        part.pairs = band.pairs;
        part.pair_count = band.pair_count;
        copy_alike(&(xc_host_copier){isa}, &part, first + band.first,
                   first + band.first + band.entries, fault);
    }
}

/* All the entries go through one strip, and then the next. */
static void copy_in_strips(xc_columns *columns, const xcopy_view_work *work, uint64_t first,
                           uint64_t end, uint64_t *fault)
{
    for (const xcopy_pair *pair = work->pairs; pair < work->pairs + work->pair_count; pair++) {
        xc_point at = {0, 0};
        do {
            for (uint64_t entry = first; entry < end; entry += XC_MAX_PLACES) {
                xc_places blocks;
                read_entries(work, pair->layout, entry, xc_min(entry + XC_MAX_PLACES, end), &blocks,
                             fault);
                if (blocks.count)
                    xc_columns_copy(columns, pair->dst + at.dst, pair->src + at.src, &blocks);
            }
        } while (xc_grid_next(&columns->strips, &at));
    }
    xc_columns_release(columns);
}

void xc_host_copy_views(const xc_host_copier *copier, const xcopy_view_work *work, uint64_t first,
                        uint64_t entries, uint64_t *fault)
{
    xcopy_view_work alike = *work;
    for (uint64_t pair = 0; pair < work->pair_count; pair += alike.pair_count) {
        alike.pairs = work->pairs + pair;
        alike.pair_count = xc_pairs_alike(work, pair);
        const xcopy_layout *layout = alike.pairs->layout;
        xc_columns columns;
        if (xc_columns_plan(&columns, copier, layout, entries))
            copy_in_strips(&columns, &alike, first, first + entries, fault);
        else if (entries > 1 && xc_blocks_interleave(layout, XC_SRC) &&
                 xc_blocks_interleave(layout, XC_DST))
            copy_in_bands(copier->isa, alike, first, entries, fault);
        else
            copy_alike(copier, &alike, first, first + entries, fault);
    }
}
