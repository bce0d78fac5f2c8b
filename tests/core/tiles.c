/* What gather and scatter refuse, and the layouts that they assume. */
#include "fixture.h"

static const int32_t corners[] = {0, 0, 2, 2};

#define GATHER(...) xcopy_gather(ctx, xcopy_tiles_params(__VA_ARGS__), NULL)
#define TWO .count = 2, .origins = {corners}
#define TWO_SQUARES TWO, .tile_width = 4, .tile_height = 4
#define GREY(...)                                                                                  \
    {                                                                                              \
        source, .width = 16, .height = 16, .pixel_size = 1, __VA_ARGS__                            \
    }
#define FROM(...) GATHER(.images = &(xcopy_image){{__VA_ARGS__}}, .tiles = {{target}}, TWO_SQUARES)

TEST(an_empty_request_succeeds)
{
    assert_ok(GATHER(.tile_width = 4, .tile_height = 4));
    assert_ok(GATHER(TWO, .tile_height = 4));
}

TEST(malformed_planes_are_refused_by_field)
{
    refused(FROM({0}), INVALID, "image 0: plane 0 has no memory");
    refused(FROM(GREY(), {0}, GREY()), INVALID, "plane 1 has no memory");
    refused(FROM({source, .width = 4, .height = 4, .pixel_size = 17}), INVALID, "pixel_size is 17");
    refused(FROM({source, .width = 4, .pixel_size = 1}), INVALID, "4 x 0");
    refused(FROM(GREY(.row_pitch = 15)), INVALID, "row_pitch 15 is below a row's 16 bytes");
    refused(FROM(GREY(), GREY(.subsample_y = 3)), INVALID, "plane 1: subsample_y is 3");
    refused(FROM(GREY(.layer = 1)), INVALID, "no level or layer");
    refused(FROM(GREY(.row_pitch = UINT64_MAX / 2)), RANGE, "overflow");

    const xcopy_array *array = make_array(
        xcopy_array_params(.width = 8, .height = 8, .channels = 2, .device = XCOPY_HOST));
    refused(FROM({.array = array, .offset = 1}), INVALID, "stay unset");
    refused(FROM({.array = array, .layer = 1}), RANGE, "layer is 1");
    refused(FROM({.array = array, .pixel_size = 1}), INVALID, "elements have 2 bytes");
    refused(FROM({.array = array, .width = 9}), RANGE, "the array has 8 x 8");
}

TEST(a_batch_shares_one_format)
{
    const xcopy_array *array = make_array(xcopy_array_params(.width = 8, .device = XCOPY_HOST));
#define PAIR(...)                                                                                  \
    GATHER(.images = (xcopy_image[]){{{GREY()}}, {{__VA_ARGS__}}}, .image_count = 2,               \
           .tiles = {{target}}, TWO_SQUARES)
    refused(PAIR(GREY(), GREY()), INVALID, "image 1: it has 2 planes");
    refused(PAIR(GREY(.subsample_x = 2)), INVALID, "not the first image's");
    refused(PAIR({.array = array}), INVALID, "is array memory");
}

TEST(malformed_calls_are_refused_by_field)
{
    const xcopy_image image = {{GREY()}};
#define WITH(...) GATHER(.images = &image, .tiles = {{target}}, TWO_SQUARES, __VA_ARGS__)
    refused(WITH(.padding = 5), INVALID, "padding is 5");
    refused(WITH(.flags = 2), INVALID, "flags");
    refused(WITH(.image_count = XCOPY_MAX_IMAGES + 1), RANGE, "limit");
    refused(WITH(.image_index = {(int32_t[]){0, 1}}), RANGE, "entry 1: image_index is 1");
    refused(GATHER(TWO_SQUARES), INVALID, "images is NULL");
    refused(GATHER(.images = &image, .count = 1, .tile_width = 1, .tile_height = 1), INVALID,
            "origins");
    refused(GATHER(.images = &image, TWO, .tile_width = UINT32_MAX, .tile_height = 1), RANGE,
            "limit");
}

TEST(tiles_have_room_of_their_own)
{
    const xcopy_image grey = {{GREY()}}, nv12 = xcopy_image_nv12(source, 16, 16, 0);
#define INTO(image, ...) GATHER(.images = &(image), .tiles = {__VA_ARGS__}, TWO_SQUARES)
    refused(INTO(grey, {0}), INVALID, "tiles[0]: no memory");
    refused(INTO(grey, {target, .row_pitch = 3}), INVALID, "row_pitch 3");
    refused(INTO(grey, {target, .tile_stride = 15}), OVERLAP, "tile_stride 15");
    refused(INTO(grey, {.buffer = wrap(target, 31)}), RANGE, "byte 32 of a buffer of 31");
    refused(INTO(grey, {source + 250}), OVERLAP, "plane 0 of image 0");
    refused(INTO(nv12, {target}, {target + 20}), OVERLAP, "tiles[0] and tiles[1]");
    refused(INTO(nv12, {target, .tile_stride = 16}), OVERLAP, "tiles[0] and tiles[1]");
    refused(INTO(nv12, {target}, {.tile_stride = 8}), INVALID, "tiles[1]: it follows plane 0");

    /* A mosaic: tiles side by side in the rows of one picture. */
    assert_ok(INTO(grey, {target, .row_pitch = 8, .tile_stride = 4}));
    assert_memory_equal(target + 12, &source[3 * 16 + 2], 4);
}

TEST(origins_fall_on_the_subsampling_grid)
{
    const xcopy_image nv12 = xcopy_image_nv12(source, 16, 16, 0);
#define AT(...)                                                                                    \
    GATHER(.images = &nv12, .tiles = {{target}}, .tile_width = 2, .tile_height = 2, .count = 2,    \
           .origins = {(int32_t[]){-2, 0, 4, -3}}, __VA_ARGS__)
    refused(AT(), INVALID, "entry 1: the origin (4, -3) is off the subsampling grid of 2 x 2");
    refused(AT(.flags = XCOPY_TILES_YX), INVALID, "the origin (-3, 4)");
    assert_ok(AT(.image_index = {(int32_t[]){0, -1}}));
}

static void assert_plane(const xcopy_plane *plane, uint64_t offset, uint64_t row_pitch,
                         uint32_t width, uint32_t height)
{
    assert_ptr_equal((const uint8_t *)plane->ptr + plane->offset, source + offset);
    assert_int_equal(plane->row_pitch, row_pitch);
    assert_int_equal(plane->width, width);
    assert_int_equal(plane->height, height);
}

TEST(chroma_sizes_round_up)
{
    const xcopy_image nv12 = xcopy_image_nv12(source, 5, 3, 0),
                      i420 = xcopy_image_i420(source, 5, 3, 16);
    assert_plane(&nv12.planes[0], 0, 5, 5, 3);
    assert_plane(&nv12.planes[1], 15, 6, 3, 2);
    assert_plane(&i420.planes[1], 48, 8, 3, 2);
    assert_plane(&i420.planes[2], 64, 8, 3, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_empty_request_succeeds),    CASE(malformed_planes_are_refused_by_field),
        CASE(a_batch_shares_one_format),    CASE(malformed_calls_are_refused_by_field),
        CASE(tiles_have_room_of_their_own), CASE(origins_fall_on_the_subsampling_grid),
        CASE(chroma_sizes_round_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
