/* The shapes that the families share, and their names. */
#include <inttypes.h>

#include "bench.h"

#define MAX_BLOCKS (512 * KIB)

const bench_rows bench_row_shapes[] = {
    {1, 3, 0},
    {4, 16, 0},
    {8, 4096, 0},
    {16, 64, 0},
    {64, 256, 0},
    {256, 1024, 0},
    {1000, 1031, 1},
    {1920, 2048, 3},
    {5760, 6144, 0},
    {65536, 131072, 0},
    {0},
};

const uint64_t bench_block_sizes[] = {256, 576, 4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 0};

const bench_tiles bench_tile_shapes[] = {
    {16, 1, 256, 8192},
    {16, 3, 256, 8192},
    {64, 1, 256, 8192},
    {64, 3, 256, 8192},
    {224, 1, 256, 8192},
    {224, 3, 256, 8192},
    {0},
};

bench_label bench_size_label(uint64_t bytes)
{
    const uint64_t unit = bytes % MIB == 0 ? MIB : bytes % KIB == 0 ? KIB : 1;
    bench_label label;
    snprintf(label.text, sizeof label.text, "%" PRIu64 "%s", bytes / unit,
             unit == MIB   ? "MiB"
             : unit == KIB ? "KiB"
                           : "B");
    return label;
}

bench_label bench_rows_label(const bench_rows *rows, unsigned strided)
{
    bench_label label;
    snprintf(label.text, sizeof label.text, "%s %" PRIu64 "/%" PRIu64 "/%" PRIu64,
             strided == BENCH_PACK ? "pack" : "unpack", rows->width, rows->pitch, rows->offset);
    return label;
}

bench_label bench_tiles_label(const bench_tiles *tiles)
{
    bench_label label;
    snprintf(label.text, sizeof label.text, "%s %ux%u %uB", tiles->scatter ? "scatter" : "gather",
             tiles->side, tiles->side, tiles->pixel);
    return label;
}

bench_blocks bench_blocks_for(const bench_rig *rig, bench_path path, uint64_t size, uint32_t layers)
{
    const uint64_t count = bench_rig_payload(rig, path.src, path.dst) / size / layers;
    return (bench_blocks){size, xc_min(count, MAX_BLOCKS), layers};
}
