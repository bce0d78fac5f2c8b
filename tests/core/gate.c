/* What a backend is shown: only the kinds and forms that it declares, by any way in. */
#include "config/fixture.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define LISTING(backends) CPU MOCK("old") "[memcpy3d]\nbackends = " backends "\n"

static uint8_t from[1 << 20], to[1 << 20];
static size_t boxes_seen;

static const char *takes_only_boxes(const xcopy_request *request, const xcopy_lane *lane)
{
    (void)lane;
    require(request->flags == 0 && request->op == XCOPY_OP_MEMCPY3D);
    boxes_seen += request->memcpy3d.count;
    return NULL;
}

static xcopy_status reverse(xcopy_context *ctx, uint64_t count, uint64_t size)
{
    return xcopy_copy(ctx,
                      xcopy_copy_params(.src = {from + (count - 1) * size,
                                                .strides = (int64_t[]){-(int64_t)size}},
                                        .dst = {to}, .shape = &count, .element_size = size,
                                        .rank = 1),
                      NULL);
}

static bool mock_ran(void)
{
    const bool ran = strstr(mock.calls, "run:");
    mock.calls[0] = '\0';
    return ran;
}

TEST(a_backend_without_views_keeps_its_turn_only_where_they_cost_it_little)
{
    xcopy_context *ctx = open_ini(LISTING("old, cpu"));
    mock.supports = takes_only_boxes;
    assert_ok(reverse(ctx, 16, 1));
    require(mock_ran());
    assert_ok(reverse(ctx, 17, 1));
    require(!mock_ran());
    assert_ok(xcopy_fill(ctx, xcopy_fill_params("x", {to}, .element_size = 1), NULL));
    require(!mock_ran() && to[0] == 'x');

    /* Two slices of 1024 rows, in reverse. */
    assert_ok(xcopy_copy(
        ctx,
        xcopy_copy_params({from + (512 << 10), .strides = (int64_t[]){-(512 << 10), 512}}, {to},
                          (uint64_t[]){2, 1024}, 256, 2),
        NULL));
    require(mock_ran());

    /* A transpose that is given as a box goes where a box would. */
    assert_ok(
        xcopy_memcpy3d(ctx,
                       xcopy_memcpy3d_params(.src = {from, .row_pitch = 64, .slice_pitch = 1},
                                             .dst = {to}, .width = 1, .height = 64, .depth = 64),
                       NULL));
    require(mock_ran());
    xcopy_close(ctx);
}

static bool axes_join(const xcopy_box *box, uint64_t src_step, uint64_t dst_step)
{
    return box->src.slice_pitch == src_step && box->dst.slice_pitch == dst_step;
}

static const char *takes_only_merged_boxes(const xcopy_request *request, const xcopy_lane *lane)
{
    const xcopy_box *box = request->memcpy3d.boxes;
    const uint64_t src_row = box->src.row_pitch, dst_row = box->dst.row_pitch;
    require((box->height == 1) == (src_row == box->width && dst_row == box->width));
    require((box->depth == 1) == axes_join(box, src_row * box->height, dst_row * box->height));
    require(box->depth == 1 || (box->height > 1 && box->dst.slice_pitch > dst_row));
    return takes_only_boxes(request, lane);
}

/* Each side has gaps between rows, slices, both or neither, and both may have slices innermost. */
TEST(a_box_arrives_with_its_axes_in_order_and_merged)
{
    xcopy_context *ctx = open_ini(LISTING("old"));
    mock.supports = takes_only_merged_boxes;
    boxes_seen = 0;
    for (unsigned bits = 0; bits < 128; bits++) {
        xcopy_memcpy3d_params p = {sizeof p, {from}, {to}, 4, bits & 1 ? 3 : 1, bits & 2 ? 5 : 1};
        const bool turned = bits & 4;
        for (unsigned side = 0; side < 2; side++) {
            const unsigned gaps = bits >> (3 + 2 * side);
            const uint64_t inner = p.width + (gaps & 1);
            const uint64_t outer = inner * (turned ? p.depth : p.height) + (gaps & 2);
            (side ? &p.dst : &p.src)->row_pitch = turned ? outer : inner;
            (side ? &p.dst : &p.src)->slice_pitch = turned ? inner : outer;
        }
        assert_ok(xcopy_memcpy3d(ctx, &p, NULL));
        require(mock_ran());
    }
    assert_int_equal(boxes_seen, 128);
    xcopy_close(ctx);
}

TEST(boxes_are_routed_as_boxes_even_if_they_go_as_views)
{
    xcopy_context *ctx = open_ini(LISTING(
        "cpu") "[rule r]\nmin_entries = 2\nmax_pitch = 4\nmin_src_run = 8\nbackends = old\n");
    mock.supports = takes_only_boxes;
    const xcopy_memcpy3d_params boxes[] = {
        *xcopy_memcpy3d_params(.src = {from, .slice_pitch = 1}, .dst = {to}, .width = 1,
                               .height = 4, .depth = 100),
        *xcopy_memcpy3d_params(.src = {from}, .dst = {to + 512, .row_pitch = 64, .slice_pitch = 1},
                               .width = 1, .height = 64, .depth = 64),
    };
    boxes_seen = 0;
    assert_ok(xcopy_memcpy3d_batch(ctx, boxes, 2, NULL));
    require(mock_ran());
    assert_int_equal(boxes_seen, 2);
    xcopy_close(ctx);
}

TEST(it_is_the_last_resort_for_the_rest)
{
    xcopy_context *ctx = open_ini(LISTING("old"));
    mock.supports = takes_only_boxes;
    boxes_seen = 0;
    assert_ok(reverse(ctx, 1000, 4));
    require(mock_ran() && boxes_seen == 1000);
    xcopy_close(ctx);
}

static const char *declines_the_last_box(const xcopy_request *request, const xcopy_lane *lane)
{
    (void)lane;
    return request->memcpy3d.boxes[request->memcpy3d.count - 1].src.ptr == from ? "not that" : NULL;
}

TEST(no_part_runs_unless_all_are_accepted)
{
    xcopy_context *ctx = open_ini(LISTING("old"));
    mock.supports = declines_the_last_box;
    assert_refused(reverse(ctx, 1000, 4), XCOPY_ERR_NO_ROUTE,
                   "memcpy3d of views from host to host (1000 x 4 B) is declined by every backend "
                   "of rule default; old: not that");
    require(!mock_ran());
    xcopy_close(ctx);
}

static const char *note_flags(const xcopy_request *request, const xcopy_lane *lane)
{
    (void)lane;
    return request->flags == XCOPY_FORM_VIEWS ? NULL : "that is no view";
}

TEST(a_backend_sees_the_forms_that_it_declares_and_its_peer_does_not)
{
    static xcopy_op_table table;
    table = *mock.descriptor.memcpy3d;
    table.forms = XCOPY_FORM_VIEWS;
    mock.descriptor.memcpy3d = &table;
    xcopy_context *ctx = open_ini("[backend plain]\npath = " PLAIN_PATH
                                  "\n" MOCK("new") "via = plain\n[memcpy3d]\nbackends = new\n");
    mock.supports = note_flags;
    memcpy(from, "abc", 4);
    assert_ok(reverse(ctx, 3, 1));
    assert_memory_equal(to, "cba", 3);
    assert_refused(xcopy_fill(ctx, xcopy_fill_params("x", {to}, .element_size = 1), NULL),
                   XCOPY_ERR_NO_ROUTE, "that is no view");
    xcopy_close(ctx);
}

TEST(a_backend_is_spared_the_kinds_that_it_does_not_declare)
{
    mock.descriptor.kinds = 1 << XCOPY_KIND_DEVICE;
    xcopy_context *ctx = open_ini(LISTING("old") "[dma]\nbackends = old\n");
    assert_refused(copy_rows(ctx, 8, 2, NULL), XCOPY_ERR_NO_ROUTE,
                   "old: it does not take this kind of memory");
    xcopy_explanation it = {sizeof it};
    xcopy_explain_params p = {sizeof p,          XCOPY_OP_DMA, XCOPY_KIND_DEVICE,
                              XCOPY_KIND_DEVICE, .run = 8,     .count = 2};
    assert_ok(xcopy_explain(ctx, &p, &it));
    assert_null(it.backend); /* for its lists, which are on the host */
    p.flags = XCOPY_EXPLAIN_DEVICE_LISTS;
    assert_ok(xcopy_explain(ctx, &p, &it));
    assert_string_equal(it.backend, "old");
    xcopy_close(ctx);
}

static const char *explained(xcopy_context *ctx, xcopy_op op, uint32_t flags)
{
    static char text[256];
    xcopy_explanation it = {sizeof it};
    if (xcopy_explain(ctx, xcopy_explain_params(op, .run = 4, .count = 1000, .flags = flags), &it))
        return xcopy_error_message();
    snprintf(text, sizeof text, "%s %s", it.rule, it.backend);
    return text;
}

TEST(rules_and_explain_tell_the_forms_apart)
{
    xcopy_context *ctx = open_ini(LISTING(
        "old, cpu") "[dma]\nbackends = old, cpu\n[rule fills]\nform = Fill\nbackends = old\n");
    assert_contains(routing_of(ctx), "form = fill");
    assert_string_equal(explained(ctx, XCOPY_OP_MEMCPY3D, 0), "default old");
    assert_string_equal(explained(ctx, XCOPY_OP_MEMCPY3D, XCOPY_EXPLAIN_VIEW), "default cpu");
    assert_string_equal(explained(ctx, XCOPY_OP_MEMCPY3D, XCOPY_EXPLAIN_FILL), "fills old");
    assert_string_equal(explained(ctx, XCOPY_OP_DMA, XCOPY_EXPLAIN_VIEW), "default cpu");
    assert_contains(explained(ctx, XCOPY_OP_DMA, XCOPY_EXPLAIN_FILL), "routed as memcpy3d");
    assert_contains(explained(ctx, XCOPY_OP_GATHER_SCATTER, XCOPY_EXPLAIN_VIEW), "has no views");
    xcopy_close(ctx);
    assert_bad_ini(CPU "[rule r]\nform = veiw\nbackends = cpu\n", "did you mean 'view'?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(a_backend_without_views_keeps_its_turn_only_where_they_cost_it_little),
        FRESH(a_box_arrives_with_its_axes_in_order_and_merged),
        FRESH(boxes_are_routed_as_boxes_even_if_they_go_as_views),
        FRESH(it_is_the_last_resort_for_the_rest),
        FRESH(no_part_runs_unless_all_are_accepted),
        FRESH(a_backend_sees_the_forms_that_it_declares_and_its_peer_does_not),
        FRESH(a_backend_is_spared_the_kinds_that_it_does_not_declare),
        FRESH(rules_and_explain_tell_the_forms_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
