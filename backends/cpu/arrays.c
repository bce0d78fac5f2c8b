/* Makes host arrays, in the layout that common/host/array.h describes. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/host/array.h"
#include "common/split.h"
#include "cpu/cpu.h"

#define LEVEL_ALIGNMENT 256

/* A GPU stores a mip tail's levels in blocks. The host pads likewise, to give the same sizes. */
#define BLOCK_BYTES 64
#define BLOCK_ROWS 8
#define BLOCK_ROWS_2D_MAX 128
#define BLOCK_SLICES_MAX 16

/* Past this many bytes, mapped or not, no address space holds the array or its tile table. */
#define MAX_BYTES (UINT64_C(1) << 56)

typedef struct extent {
    uint64_t width, height, depth; /* in elements */
} extent;

static uint32_t log2_of(uint64_t power_of_two)
{
    return (uint32_t)__builtin_ctzll(power_of_two);
}

static extent level_extent(const xcopy_array_info *info, uint32_t level)
{
    return (extent){xc_max(info->width >> level, 1), xc_max(info->height >> level, 1),
                    xc_max(info->depth >> level, 1)};
}

static xcopy_array_info describe(const xcopy_array_params *params)
{
    static const uint8_t channel_bytes[] = {
        [XCOPY_FORMAT_U8] = 1,  [XCOPY_FORMAT_U16] = 2, [XCOPY_FORMAT_U32] = 4,
        [XCOPY_FORMAT_S8] = 1,  [XCOPY_FORMAT_S16] = 2, [XCOPY_FORMAT_S32] = 4,
        [XCOPY_FORMAT_F16] = 2, [XCOPY_FORMAT_F32] = 4,
    };
    const uint32_t levels = (uint32_t)xc_max(params->levels, 1);
    return (xcopy_array_info){
        .size = sizeof(xcopy_array_info),
        .dimensions = 1u + (params->height != 0) + (params->depth != 0),
        .width = params->width,
        .height = (uint32_t)xc_max(params->height, 1),
        .depth = (uint32_t)xc_max(params->depth, 1),
        .layers = params->layers,
        .levels = levels,
        .element_size = channel_bytes[params->format] * params->channels,
        .device = XCOPY_HOST,
        .flags = (uint32_t)params->flags | (params->levels ? XCOPY_ARRAY_MIPMAPPED : 0),
        .tail_level = levels,
    };
}

static bool is_too_large(const xcopy_array_info *info)
{
    const uint64_t slice = xc_mul(xc_mul(info->width, info->element_size), info->height);
    return xc_mul(slice, xc_mul(info->depth, xc_max(info->layers, 1))) > MAX_BYTES;
}

/* Places a linear level at `*end`, and moves that past it. */
static void place_linear(xc_host_level *level, uint64_t row_bytes, uint64_t rows, uint64_t slices,
                         uint64_t *end)
{
    level->offset = *end;
    level->row_pitch = row_bytes;
    level->slice_pitch = row_bytes * rows;
    *end += xc_round_up(level->slice_pitch * slices, LEVEL_ALIGNMENT);
}

/* Returns the bytes of all levels. */
static uint64_t lay_out_dense(xc_host_array *array, const xcopy_array_info *info)
{
    uint64_t bytes = 0;
    for (uint32_t level = 0; level < info->levels; level++) {
        const extent size = level_extent(info, level);
        place_linear(&array->level[level], size.width * info->element_size, size.height,
                     xc_max(size.depth, info->layers), &bytes);
    }
    return bytes;
}

/* The standard shapes of a 64 KiB tile, for elements of 1, 2, 4, 8 and 16 bytes. */
static void choose_tile(xc_host_array *array, xcopy_array_info *info)
{
    static const uint16_t shapes[2][5][3] = {
        {{256, 256, 1}, {256, 128, 1}, {128, 128, 1}, {128, 64, 1}, {64, 64, 1}},
        {{64, 32, 32}, {32, 32, 32}, {32, 32, 16}, {32, 16, 16}, {16, 16, 16}},
    };
    const uint16_t *shape = shapes[info->dimensions == 3][log2_of(info->element_size)];
    info->tile_width = shape[0];
    info->tile_height = shape[1];
    info->tile_depth = shape[2];
    array->shift_x = log2_of((uint64_t)shape[0] * info->element_size);
    array->shift_y = log2_of(shape[1]);
    array->shift_z = log2_of(shape[2]);
}

/* Tiles the levels that hold a whole tile along every axis. The rest are the tail. */
static void lay_out_tiles(xc_host_array *array, xcopy_array_info *info)
{
    uint32_t level = 0;
    for (; level < info->levels; level++) {
        const extent size = level_extent(info, level);
        if (size.width < info->tile_width || size.height < info->tile_height ||
            size.depth < info->tile_depth)
            break;
        xc_host_level *layout = &array->level[level];
        layout->first_tile = array->tile_count;
        layout->tiles_x = xc_divide_up(size.width, info->tile_width);
        layout->tiles_y = xc_divide_up(size.height, info->tile_height);
        array->tile_count += layout->tiles_x * layout->tiles_y *
                             xc_divide_up(xc_max(size.depth, info->layers), info->tile_depth);
    }
    info->tail_level = level;
}

/* Rounds up to whole blocks, which double from `least` to `most` until one is long enough. */
static uint64_t pad_axis(uint64_t length, uint64_t least, uint64_t most)
{
    uint64_t block = least;
    while (block < length && block < most)
        block *= 2;
    return xc_round_up(length, block);
}

/* As on a GPU, the layers of an array that is nothing but tail share one. */
static void lay_out_tail(xc_host_array *array, xcopy_array_info *info)
{
    const uint32_t layers = (uint32_t)xc_max(info->layers, 1);
    const uint32_t tails = info->tail_level == 0 ? 1 : layers;
    const uint64_t block_rows = info->dimensions == 3 ? BLOCK_ROWS : BLOCK_ROWS_2D_MAX;
    uint64_t bytes = 0;
    for (uint32_t level = info->tail_level; level < info->levels; level++) {
        const extent size = level_extent(info, level);
        place_linear(&array->level[level],
                     xc_round_up(size.width * info->element_size, BLOCK_BYTES),
                     pad_axis(size.height, BLOCK_ROWS, block_rows),
                     pad_axis(size.depth, 1, BLOCK_SLICES_MAX) * (layers / tails), &bytes);
    }
    info->tail_bytes = xc_round_up(bytes, XCOPY_TILE_BYTES);
    info->tail_count = bytes ? tails : 0;
    array->first_tail_tile = array->tile_count;
    array->tile_count += info->tail_count * (info->tail_bytes / XCOPY_TILE_BYTES);
}

/* The table is address space only: a page of it becomes memory when one of its tiles is mapped. */
static xcopy_status create_sparse(const xcopy_host *host, xc_host_array *array,
                                  xcopy_array_info *info)
{
    choose_tile(array, info);
    lay_out_tiles(array, info);
    lay_out_tail(array, info);
    const uint64_t bytes = array->tile_count * sizeof *array->tiles;
    void *table = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return host->fail(XCOPY_ERR_NO_MEMORY, "cannot reserve a table of %" PRIu64 " tiles",
                          array->tile_count);
    (void)madvise(table, bytes, MADV_NOHUGEPAGE);
    array->tiles = table;
    return XCOPY_OK;
}

static xcopy_status create_linear(const xcopy_host *host, xc_host_array *array,
                                  xcopy_array_info *info)
{
    const uint64_t bytes = lay_out_dense(array, info);
    if (info->flags & XCOPY_ARRAY_DEFERRED) {
        info->backing_bytes = xc_round_up(bytes, XCOPY_TILE_BYTES);
        info->backing_alignment = XCOPY_TILE_BYTES;
        return XCOPY_OK;
    }
    void *base = NULL;
    const xcopy_status status = xc_cpu_allocate(host, bytes, &base);
    array->base = base;
    return status;
}

xcopy_status xc_cpu_array_create(void *state, const xcopy_array_params *params,
                                 xcopy_array_view *view)
{
    const xcopy_host *host = ((const xc_host_engine *)state)->host;
    xcopy_array_info info = describe(params);
    if (is_too_large(&info))
        return host->fail(XCOPY_ERR_RANGE, "a host array holds at most 2^56 bytes");
    xc_host_array *array = calloc(1, sizeof *array);
    if (!array)
        return host->fail(XCOPY_ERR_NO_MEMORY, "no memory for a host array");
    const xcopy_status status = info.flags & XCOPY_ARRAY_SPARSE ? create_sparse(host, array, &info)
                                                                : create_linear(host, array, &info);
    if (status != XCOPY_OK) {
        free(array);
        return status;
    }
    view->state = array;
    view->place = (xcopy_place){.kind = XCOPY_KIND_ARRAY, .device = XCOPY_HOST};
    view->info = info;
    return XCOPY_OK;
}

void xc_cpu_array_destroy(void *state, const xcopy_array_view *view)
{
    (void)state;
    xc_host_array *array = view->state;
    if (array->tiles)
        munmap(array->tiles, array->tile_count * sizeof *array->tiles);
    else if (!(view->info.flags & XCOPY_ARRAY_DEFERRED))
        free(array->base);
    free(array);
}
