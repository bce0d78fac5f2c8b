/* The memory that fuzzed requests work on, and the input that they are drawn from. */
#ifndef XCOPY_TESTS_FUZZ_WORLD_H
#define XCOPY_TESTS_FUZZ_WORLD_H

#include "fuzz.h"

enum {
    BUFFERS = 2,
    BUFFER_BYTES = 4096,
    ARRAYS = 2,
    LISTS = 3,
    LIST_MAX = 16,
    BATCH_MAX = 3,
};

/* Buffers and lists are heap blocks of their exact size, so AddressSanitizer guards both ends. */
typedef struct world {
    const uint8_t *input, *end;
    xcopy_context *ctx;
    uint8_t *memory[BUFFERS];
    xcopy_buffer *buffers[BUFFERS];
    xcopy_array *arrays[ARRAYS]; /* drawn when first used; NULL if that was refused */
    xcopy_pool *pools[2];        /* fixed and growing */
    void *lists[LISTS];
} world;

void world_open(world *w);

/* Releases what an input has made. */
void world_reset(world *w);

/* From 0 to `bound` - 1. An input that has run out gives zeros, which are every field's default. */
uint32_t draw_below(world *w, uint32_t bound);

/* Mostly small; sometimes next to a power of two, or to 2^64. */
uint64_t draw_number(world *w);

/* 0 more often than not. */
uint64_t draw_rare(world *w);

xcopy_buffer *draw_buffer(world *w);
xcopy_array *draw_array(world *w);
xcopy_pool *draw_pool(world *w);

/* No list, or one of `length` values, in place of the last one in that slot. */
xcopy_list draw_list(world *w, int slot, uint64_t length);

xcopy_memcpy3d_params draw_box(world *w);
xcopy_dma_params draw_dma(world *w, xcopy_layer layers[2][BATCH_MAX]);
xcopy_tiles_params draw_tiles(world *w, xcopy_image images[BATCH_MAX]);
xcopy_region draw_region(world *w);
xcopy_map_params draw_mapping(world *w);

#endif
