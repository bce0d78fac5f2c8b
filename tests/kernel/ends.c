/*
 * The kernels on a GPU, with every payload ending at the last byte of its allocation. Under
 * compute-sanitizer, which knows those ends, this shows that no access runs past one.
 */
#include <stdio.h>
#include <string.h>

#include "support/support.h"

enum {
    ROWS = 5,
    MOST_BYTES = 8192
};

typedef enum operation {
    BOX,
    BATCH,
    DMA,
    GATHER,
    SCATTER,
    OPERATIONS
} operation;

/* ROWS rows that start `offset` bytes into an allocation, and end it. */
typedef struct side {
    xcopy_buffer *buffer;
    uint8_t *first;
    uint64_t offset, pitch;
    uint8_t model[MOST_BYTES];
} side;

static xcopy_context *ctx;
static xcopy_queue *queue;

static void side_create(side *self, uint32_t width, uint64_t offset, uint64_t gap)
{
    const uint64_t bytes = offset + (ROWS - 1) * (width + gap) + width;
    require(bytes <= MOST_BYTES);
    assert_ok(xcopy_buffer_create(
        ctx, xcopy_buffer_params(.bytes = bytes, .kind = XCOPY_KIND_DEVICE), &self->buffer));
    self->first = (uint8_t *)xcopy_buffer_ptr(self->buffer) + offset;
    self->offset = offset;
    self->pitch = width + gap;
    test_fill_random(self->model, bytes, bytes + gap);
    assert_ok(test_copy(ctx, xcopy_buffer_ptr(self->buffer), self->model, bytes, NULL));
}

static xcopy_memcpy3d_params rows_box(const side *src, const side *dst, uint32_t width,
                                      uint64_t first, uint64_t count)
{
    return *xcopy_memcpy3d_params(.src = {.ptr = src->first, .y = first, .row_pitch = src->pitch},
                                  .dst = {.ptr = dst->first, .y = first, .row_pitch = dst->pitch},
                                  .width = width, .height = count, .depth = 1);
}

static xcopy_buffer_array rows_array(const side *self, uint32_t width)
{
    return (xcopy_buffer_array){
        .ptr = self->first, .element_size = width, .stride = self->pitch, .count = ROWS};
}

/* One tile that is the whole image. */
static xcopy_status rows_tile(bool scatter, const side *in_image, const side *tile, uint32_t width)
{
    static const int32_t origin[2];
    const xcopy_image image = {{{.ptr = in_image->first,
                                 .row_pitch = in_image->pitch,
                                 .width = width,
                                 .height = ROWS,
                                 .pixel_size = 1}}};
    const xcopy_tiles_params *params =
        xcopy_tiles_params(.images = &image,
                           .tiles = {{.ptr = tile->first, .row_pitch = tile->pitch}},
                           .tile_width = width, .tile_height = ROWS, .count = 1,
                           .origins.ptr = origin);
    return (scatter ? xcopy_scatter : xcopy_gather)(ctx, params, queue);
}

static xcopy_status rows_copy(operation by, const side *src, const side *dst, uint32_t width)
{
    static const int32_t backwards[ROWS] = {4, 3, 2, 1, 0};
    const xcopy_memcpy3d_params whole = rows_box(src, dst, width, 0, ROWS);
    const xcopy_memcpy3d_params parts[] = {rows_box(src, dst, width, 0, 2),
                                           rows_box(src, dst, width, 2, ROWS - 2)};
    switch (by) {
    case BOX:
        return xcopy_memcpy3d(ctx, &whole, queue);
    case BATCH:
        return xcopy_memcpy3d_batch(ctx, parts, 2, queue);
    case DMA:
        return xcopy_dma(ctx,
                         xcopy_dma_params(.src = rows_array(src, width),
                                          .dst = rows_array(dst, width), .count = ROWS,
                                          .src_index.ptr = backwards, .dst_index.ptr = backwards),
                         queue);
    case GATHER:
        return rows_tile(false, src, dst, width);
    default:
        return rows_tile(true, dst, src, width);
    }
}

static void rows_check(operation by, uint32_t width, uint64_t src_offset, uint64_t dst_offset)
{
    static side src, dst;
    static uint8_t result[MOST_BYTES];
    side_create(&src, width, src_offset, 7);
    side_create(&dst, width, dst_offset, 16);
    assert_ok(rows_copy(by, &src, &dst, width));
    assert_ok(xcopy_queue_wait(queue));

    for (uint64_t row = 0; row < ROWS; row++)
        memcpy(dst.model + dst.offset + row * dst.pitch, src.model + src.offset + row * src.pitch,
               width);
    assert_ok(
        test_copy(ctx, result, xcopy_buffer_ptr(dst.buffer), xcopy_buffer_bytes(dst.buffer), NULL));
    assert_memory_equal(result, dst.model, xcopy_buffer_bytes(dst.buffer));
    assert_ok(xcopy_buffer_release(src.buffer, NULL));
    assert_ok(xcopy_buffer_release(dst.buffer, NULL));
}

static void test_rows_that_end_their_allocations(void **state)
{
    (void)state;
    static const uint32_t widths[] = {3, 17, 48, 1000};
    for (operation by = 0; by < OPERATIONS; by++)
        for (size_t i = 0; i < sizeof widths / sizeof *widths; i++)
            for (uint64_t offset = 0; offset < 16; offset++)
                rows_check(by, widths[i], (offset * 5 + i) % 16, offset);
}

int main(void)
{
    test_require_gpu();
    if (xcopy_open(NULL, &ctx) ||
        xcopy_queue_create(ctx, xcopy_queue_params(.force = "cuda-kernel"), &queue)) {
        fprintf(stderr, "%s\n", xcopy_error_message());
        return 1;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_rows_that_end_their_allocations)};
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    xcopy_queue_release(queue);
    xcopy_close(ctx);
    return failed;
}
