/*
 * Tiling video. Each NV12 frame is cut into a batch of regions with a margin, reflected at the
 * frame's edges, as a convolutional network wants them. The regions' centres are then stitched
 * into another frame. Both plans are made once, and run on every frame.
 */
#include "example.h"

enum {
    WIDTH = 1920,
    HEIGHT = 1080,
    PITCH = 2048,
    FRAME_BYTES = PITCH * HEIGHT * 3 / 2,
    FRAMES = 3,

    CENTRE = 256,
    MARGIN = 16,
    SIDE = CENTRE + 2 * MARGIN,
    LUMA_BYTES = SIDE * SIDE,
    REGION_BYTES = LUMA_BYTES * 3 / 2,
    ACROSS = (WIDTH + CENTRE - 1) / CENTRE,
    REGIONS = ACROSS * ((HEIGHT + CENTRE - 1) / CENTRE),
};

static uint8_t byte_of(int frame, int row, int column)
{
    return (uint8_t)(frame * 91 + row * 7 + column * 13 + row * column / 251);
}

static void list_origins(int32_t origins[REGIONS][2], int margin)
{
    for (int i = 0; i < REGIONS; i++) {
        origins[i][0] = i % ACROSS * CENTRE - margin;
        origins[i][1] = i / ACROSS * CENTRE - margin;
    }
}

/* Each region comes out as a small NV12 image: its UV plane follows its Y plane. */
static xcopy_plan *plan_cut(const machine *m, const xcopy_buffer *frame, const xcopy_buffer *batch)
{
    const xcopy_image image = xcopy_image_nv12(xcopy_buffer_ptr(frame), WIDTH, HEIGHT, PITCH);
    int32_t origins[REGIONS][2];
    list_origins(origins, MARGIN);
    xcopy_plan *plan = NULL;
    check(xcopy_plan_gather(m->ctx,
                            xcopy_tiles_params(.images = &image, .tiles = {{.buffer = batch}},
                                               .tile_width = SIDE, .tile_height = SIDE,
                                               .origins = {origins}, .count = REGIONS,
                                               .padding = XCOPY_PAD_REFLECT),
                            m->queue, &plan));
    return plan;
}

/* The centres are smaller tiles within the same batch. Those over the frame's edge are clipped. */
static xcopy_plan *plan_stitch(const machine *m, const xcopy_buffer *frame,
                               const xcopy_buffer *batch)
{
    const xcopy_image image = xcopy_image_nv12(xcopy_buffer_ptr(frame), WIDTH, HEIGHT, PITCH);
    const xcopy_tile_buffer y = {.buffer = batch,
                                 .offset = MARGIN * SIDE + MARGIN,
                                 .row_pitch = SIDE,
                                 .tile_stride = REGION_BYTES};
    xcopy_tile_buffer uv = y;
    uv.offset = LUMA_BYTES + MARGIN / 2 * SIDE + MARGIN;
    int32_t origins[REGIONS][2];
    list_origins(origins, 0);
    xcopy_plan *plan = NULL;
    check(xcopy_plan_scatter(m->ctx,
                             xcopy_tiles_params(.images = &image, .tiles = {y, uv},
                                                .tile_width = CENTRE, .tile_height = CENTRE,
                                                .origins = {origins}, .count = REGIONS),
                             m->queue, &plan));
    return plan;
}

static void fill_frame(uint8_t *bytes, int frame)
{
    for (int i = 0; i < FRAME_BYTES; i++)
        bytes[i] = byte_of(frame, i / PITCH, i % PITCH);
}

static uint64_t check_frame(const uint8_t *bytes, int frame)
{
    uint64_t wrong = 0;
    for (int i = 0; i < FRAME_BYTES; i++)
        wrong += i % PITCH < WIDTH && bytes[i] != byte_of(frame, i / PITCH, i % PITCH);
    return wrong;
}

/* The first region hangs over the top left corner, so its margin mirrors the frame. */
static uint64_t check_margin(const uint8_t *region, int frame)
{
    uint64_t wrong = 0;
    for (int i = 0; i < LUMA_BYTES; i++)
        wrong += region[i] != byte_of(frame, abs(i / SIDE - MARGIN), abs(i % SIDE - MARGIN));
    return wrong;
}

int main(void)
{
    machine m = machine_open();
    printf("nv12_tiles: %d frames of %d x %d, in %d regions of %d x %d, on %s\n", FRAMES, WIDTH,
           HEIGHT, REGIONS, SIDE, SIDE, m.info.name);

    const uint64_t batch_bytes = (uint64_t)REGIONS * REGION_BYTES;
    xcopy_buffer *frames[FRAMES], *stitched = allocate(&m, m.near, FRAME_BYTES);
    xcopy_buffer *batch = allocate(&m, m.near, batch_bytes);
    xcopy_buffer *host_frame = allocate(&m, m.far, FRAME_BYTES);
    xcopy_buffer *host_batch = allocate(&m, m.far, batch_bytes);
    for (int f = 0; f < FRAMES; f++) {
        frames[f] = allocate(&m, m.near, FRAME_BYTES);
        fill_frame(xcopy_buffer_ptr(host_frame), f);
        copy_all(&m, frames[f], host_frame);
    }

    xcopy_plan *cut = plan_cut(&m, frames[0], batch), *stitch = plan_stitch(&m, stitched, batch);
    uint64_t wrong = 0;
    for (int f = 0; f < FRAMES; f++) {
        const xcopy_rebase next = {xcopy_buffer_ptr(frames[0]), .buffer = frames[f]};
        check(xcopy_plan_run_rebased(cut, &next, 1, m.queue));
        /* The network would run here, on xcopy_queue_stream(m.queue). */
        check(xcopy_plan_run(stitch, m.queue));

        copy_all(&m, host_batch, batch);
        copy_all(&m, host_frame, stitched);
        wrong += check_margin(xcopy_buffer_ptr(host_batch), f);
        wrong += check_frame(xcopy_buffer_ptr(host_frame), f);
    }
    const int status = report(&m, wrong, "bytes of the margins and the stitched frames");

    check(xcopy_plan_release(stitch, m.queue));
    check(xcopy_plan_release(cut, m.queue));
    for (int f = 0; f < FRAMES; f++)
        check(xcopy_buffer_release(frames[f], m.queue));
    check(xcopy_buffer_release(host_batch, m.queue));
    check(xcopy_buffer_release(host_frame, m.queue));
    check(xcopy_buffer_release(batch, m.queue));
    check(xcopy_buffer_release(stitched, m.queue));
    machine_close(&m);
    return status;
}
