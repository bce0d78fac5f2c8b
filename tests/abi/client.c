/*
 * An application written for release 1.0: it may use nothing that came later. It runs the four
 * operations, and with an argument, routes memcpy3D to the backend at that path.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xcopy/xcopy.h>

#define EXPECT(condition) expect(condition, #condition)
#define OK(call) expect((call) == XCOPY_OK, #call)

static const char grid[] = "abcdefghijkl"; /* 3 rows of 4 */

static void expect(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n%s\n", what, xcopy_error_message());
        exit(EXIT_FAILURE);
    }
}

static void copy_a_box(xcopy_context *ctx, const char *backend)
{
    char box[7] = {0};
    xcopy_memcpy3d_params *params =
        xcopy_memcpy3d_params(.src = {.ptr = grid, .x = 1, .row_pitch = 4}, .dst = {.ptr = box},
                              .width = 2, .height = 3, .depth = 1);
    xcopy_plan *plan;
    OK(xcopy_plan_memcpy3d(ctx, params, 1, NULL, &plan));
    EXPECT(strcmp(xcopy_plan_backend(plan, 0), backend) == 0);
    OK(xcopy_plan_run(plan, NULL));
    OK(xcopy_plan_release(plan, NULL));
    EXPECT(strcmp(box, "bcfgjk") == 0);

    /* A batch is an array with the stride of this release's struct. */
    xcopy_memcpy3d_params batch[2] = {*params, *params};
    batch[0].height = batch[1].height = 1;
    batch[0].src.y = batch[1].dst.offset = 2;
    OK(xcopy_memcpy3d_batch(ctx, batch, 2, NULL));
    EXPECT(strcmp(box, "jkbcjk") == 0);

    params->src.row_pitch = 1;
    EXPECT(xcopy_memcpy3d(ctx, params, NULL) == XCOPY_ERR_INVALID);
}

static void copy_blocks(xcopy_context *ctx)
{
    char rows[9] = {0};
    const int32_t index[] = {2, 0};
    OK(xcopy_dma(ctx,
                 xcopy_dma_params(.src = {.ptr = grid, .element_size = 4, .count = 3},
                                  .dst = {.ptr = rows, .element_size = 4, .count = 2}, .count = 2,
                                  .src_index = {index}),
                 NULL));
    EXPECT(strcmp(rows, "ijklabcd") == 0);
}

static void gather_a_tile(xcopy_context *ctx)
{
    char tile[5] = {0};
    const int32_t origin[] = {3, -1};
    const xcopy_image image = {{{.ptr = grid, .width = 4, .height = 3, .pixel_size = 1}}};
    OK(xcopy_gather(ctx,
                    xcopy_tiles_params(.images = &image, .tiles = {{.ptr = tile}}, .tile_width = 2,
                                       .tile_height = 2, .count = 1, .origins = {origin},
                                       .padding = XCOPY_PAD_WRAP),
                    NULL));
    EXPECT(strcmp(tile, "lida") == 0);
}

static void map_a_tile(xcopy_context *ctx)
{
    xcopy_array *array;
    xcopy_pool *pool;
    OK(xcopy_array_create(ctx,
                          xcopy_array_params(.width = 512, .height = 512, .device = XCOPY_HOST,
                                             .flags = XCOPY_ARRAY_SPARSE),
                          &array));
    OK(xcopy_pool_create(ctx, xcopy_pool_params(.bytes = XCOPY_TILE_BYTES, .device = XCOPY_HOST),
                         &pool));
    xcopy_array_info info = {sizeof info};
    OK(xcopy_array_query(array, &info));
    const xcopy_region first = {.width = info.tile_width, .height = info.tile_height};
    OK(xcopy_array_map(ctx, xcopy_map_params(.array = array, .region = first, .pool = pool), 1,
                       NULL));

    uint64_t mapped, total;
    OK(xcopy_array_residency(array, &(xcopy_region){.width = 512, .height = 512}, &mapped, &total));
    EXPECT(mapped == 1 && total == 4);
    OK(xcopy_array_release(array, NULL));
    OK(xcopy_pool_release(pool, NULL));
}

int main(int argc, char **argv)
{
    char text[8192];
    xcopy_context *ctx, *installed;
    OK(xcopy_open(NULL, &installed));
    snprintf(text, sizeof text, "[backend old]\npath = %s\nmax_rows = 3\n[memcpy3d]\nforce = old\n",
             argc > 1 ? argv[1] : "");
    OK(xcopy_open(xcopy_open_params(.config_path = xcopy_config_path(installed),
                                    .config_text = argc > 1 ? text : NULL),
                  &ctx));

    copy_a_box(ctx, argc > 1 ? "old" : "cpu");
    copy_blocks(ctx);
    gather_a_tile(ctx);
    map_a_tile(ctx);
    puts(xcopy_config_path(ctx));
    xcopy_close(ctx);
    xcopy_close(installed);
    return EXIT_SUCCESS;
}
