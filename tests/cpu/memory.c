/* What the cpu backend provides: shared buffers, and sparse arrays shaped like a GPU's. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/support.h"

static xcopy_context *ctx;

static xcopy_buffer *export_new(uint64_t bytes, xcopy_share *share)
{
    xcopy_buffer *buffer = NULL;
    assert_ok(xcopy_buffer_create(
        ctx, xcopy_buffer_params(.bytes = bytes, .flags = XCOPY_BUFFER_SHAREABLE), &buffer));
    assert_ok(xcopy_buffer_export(buffer, XCOPY_SHARE_FD, share));
    return buffer;
}

static void an_import_shares_memory_and_outlives_its_exporter(void **state)
{
    (void)state;
    xcopy_share share;
    xcopy_buffer *exported = export_new(5000, &share), *imported = NULL;
    assert_ok(xcopy_buffer_import(ctx, &share, &imported));
    assert_int_not_equal(ftruncate(share.fd, 0), 0);
    close(share.fd);
    memset(xcopy_buffer_ptr(exported), 7, 5000);
    assert_ok(xcopy_buffer_release(exported, NULL));
    assert_int_equal(xcopy_buffer_bytes(imported), 5000);
    assert_int_equal(((uint8_t *)xcopy_buffer_ptr(imported))[4999], 7);
    assert_ok(xcopy_buffer_release(imported, NULL));
}

static void a_share_that_does_not_match_its_file_is_refused(void **state)
{
    (void)state;
    xcopy_share share, other;
    xcopy_buffer *buffers[] = {export_new(4096, &share), export_new(4096, &other)};
    xcopy_buffer *imported = NULL;

    const int foreign[] = {other.fd, open("/dev/zero", O_RDWR), memfd_create("empty", 0)};
    xcopy_share bad = share;
    for (int i = 0; i < 3; i++) {
        bad.fd = foreign[i];
        assert_refused(xcopy_buffer_import(ctx, &bad, &imported), XCOPY_ERR_INVALID,
                       "not the exported buffer");
        close(bad.fd);
    }
    assert_refused(xcopy_buffer_import(ctx, &bad, &imported), XCOPY_ERR_INVALID, "not open");
    bad = share;
    bad.bytes++;
    assert_refused(xcopy_buffer_import(ctx, &bad, &imported), XCOPY_ERR_RANGE, "4097");
    bad = share;
    bad.version++;
    assert_refused(xcopy_buffer_import(ctx, &bad, &imported), XCOPY_ERR_INVALID, "version");

    close(share.fd);
    assert_ok(xcopy_buffer_release(buffers[0], NULL));
    assert_ok(xcopy_buffer_release(buffers[1], NULL));
}

static xcopy_array *sparse_floats(xcopy_array_params params, xcopy_array_info *info)
{
    params.size = sizeof params;
    params.format = XCOPY_FORMAT_F32;
    params.device = XCOPY_HOST;
    params.flags = XCOPY_ARRAY_SPARSE;
    xcopy_array *array = NULL;
    assert_ok(xcopy_array_create(ctx, &params, &array));
    info->size = sizeof *info;
    assert_ok(xcopy_array_query(array, info));
    return array;
}

static void mip_tails_are_those_of_an_h100(void **state)
{
    (void)state;
    static const struct {
        uint32_t width, height, depth, layers, levels, tail_level, tail_tiles, tail_count;
    } cases[] = {
        {4096, 4096, 0, 0, 13, 6, 1, 1}, {1000, 700, 0, 0, 10, 3, 2, 1},
        {1024, 1024, 0, 4, 11, 4, 1, 4}, {64, 64, 0, 3, 7, 0, 2, 1},
        {4096, 64, 0, 0, 0, 0, 16, 1},   {300, 200, 0, 0, 0, 1, 0, 0},
        {290, 73, 9, 0, 9, 0, 26, 1},    {7, 360, 234, 0, 2, 0, 108, 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        xcopy_array_info info;
        xcopy_array *array = sparse_floats((xcopy_array_params){.width = cases[i].width,
                                                                .height = cases[i].height,
                                                                .depth = cases[i].depth,
                                                                .layers = cases[i].layers,
                                                                .levels = cases[i].levels},
                                           &info);
        assert_int_equal(info.tail_level, cases[i].tail_level);
        assert_int_equal(info.tail_count, cases[i].tail_count);
        assert_int_equal(info.tail_bytes, (uint64_t)cases[i].tail_tiles * XCOPY_TILE_BYTES);
        assert_ok(xcopy_array_release(array, NULL));
    }
}

static uint64_t resident_bytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtoull(strchr(line, ' '), NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static void unmapped_tiles_cost_next_to_nothing(void **state)
{
    (void)state;
    const uint64_t before = resident_bytes();
    xcopy_array_info info;
    xcopy_array *array =
        sparse_floats((xcopy_array_params){.width = 16384, .height = 16384, .depth = 1024}, &info);
    xcopy_pool *pool = NULL;
    assert_ok(xcopy_pool_create(
        ctx, xcopy_pool_params(.device = XCOPY_HOST, .flags = XCOPY_POOL_GROWING), &pool));
    const xcopy_region last = {.x = 16383, .y = 16383, .z = 1023, .width = 1, .height = 1};
    assert_ok(xcopy_array_commit(array, &last, pool, NULL));

    /* A row of the last two tiles of 1 TiB, of which only the second is mapped. */
    float row[64];
    for (int i = 0; i < 64; i++)
        row[i] = 1;
    xcopy_memcpy3d_params copy = *xcopy_memcpy3d_params(
            .src.ptr = row, .dst = {.array = array, .x = 65536 - sizeof row, .y = 16383, .z = 1023},
            .width = sizeof row, .height = 1, .depth = 1);
    assert_ok(xcopy_memcpy3d(ctx, &copy, NULL));
    copy.src = copy.dst;
    copy.dst = (xcopy_side){.ptr = row};
    row[63] = 2;
    assert_ok(xcopy_memcpy3d(ctx, &copy, NULL));
    for (int i = 0; i < 64; i++)
        require(row[i] == (i >= 32));

    /* A table that was all there would take 128 MiB. */
    require(resident_bytes() < before + (32 << 20));
    assert_ok(xcopy_array_release(array, NULL));
    assert_ok(xcopy_pool_release(pool, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_import_shares_memory_and_outlives_its_exporter),
        cmocka_unit_test(a_share_that_does_not_match_its_file_is_refused),
        cmocka_unit_test(mip_tails_are_those_of_an_h100),
        cmocka_unit_test(unmapped_tiles_cost_next_to_nothing),
    };
    if (xcopy_open(NULL, &ctx) != XCOPY_OK) {
        fprintf(stderr, "%s\n", xcopy_error_message());
        return 1;
    }
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    xcopy_close(ctx);
    return failed;
}
