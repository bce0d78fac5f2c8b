#include "elements.h"

#include "error.h"
#include "list.h"
#include "shape.h"

#define NO_ELEMENT UINT64_MAX

xcopy_status xc_elements_complete(xcopy_buffer_array *a)
{
    if (a->layers && (a->ptr || a->buffer || a->layer_stride))
        return xc_fail(XCOPY_ERR_INVALID, "with layers, ptr, buffer and layer_stride stay unset");
    if (a->element_size == 0 || a->count == 0)
        return xc_fail(XCOPY_ERR_INVALID, "%s is 0", a->element_size ? "count" : "element_size");
    a->stride = xc_or(a->stride, a->element_size);
    a->layer_count = xc_or(a->layer_count, 1);
    if (a->stride < a->element_size)
        return xc_fail(XCOPY_ERR_INVALID, "stride %" PRIu64 " is below the element_size %" PRIu64,
                       a->stride, a->element_size);
    if (a->layer_count > XCOPY_MAX_LAYERS)
        return xc_fail(XCOPY_ERR_RANGE, "layer_count is %" PRIu64 ", above the limit of %d",
                       a->layer_count, XCOPY_MAX_LAYERS);
    if (a->stride > XC_BYTES_MAX)
        return xc_fail(XCOPY_ERR_RANGE, "stride %" PRIu64 " would overflow an address", a->stride);
    if (!a->layers)
        a->layer_stride = xc_or(a->layer_stride, xc_mul(a->count, a->stride));
    return XCOPY_OK;
}

xcopy_status xc_elements_locate(xc_locator *locator, const xcopy_buffer_array *a, uint32_t layer,
                                uint64_t offset, uint64_t length, xc_located *located)
{
    const xcopy_layer start =
        a->layers ? a->layers[layer]
                  : (xcopy_layer){a->ptr, a->buffer, xc_mul(layer, a->layer_stride)};
    return xc_locate(locator, start.ptr, start.buffer,
                     xc_add(xc_add(start.offset, a->offset), offset),
                     xc_add(xc_mul(a->count - 1, a->stride), length), located);
}

/* The elements that are read: a bitmap, or a sorted list where a bitmap would dwarf that. */
typedef struct read_set {
    uint64_t *words;
    uint64_t count; /* of sorted indices; 0 for a bitmap */
} read_set;

static bool entry_runs(const xcopy_dma_work *w, uint64_t i, uint64_t *src, uint64_t *dst)
{
    *src = (uint64_t)xc_list_value(&w->src.index, i);
    *dst = (uint64_t)xc_list_value(&w->dst.index, i);
    return *src != NO_ELEMENT && *dst != NO_ELEMENT;
}

static int compare_indices(const void *a, const void *b)
{
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static read_set read_set_make(const xcopy_dma_work *w)
{
    const uint64_t words = xc_divide_up(w->src.count, 64);
    const bool sorted = words > 16 * w->count;
    read_set set = {calloc(sorted ? w->count : words, sizeof *set.words), sorted ? w->count : 0};
    for (uint64_t i = 0, src, dst; set.words && i < w->count; i++) {
        const bool runs = entry_runs(w, i, &src, &dst);
        if (sorted)
            set.words[i] = runs ? src : NO_ELEMENT;
        else if (runs)
            set.words[src / 64] |= UINT64_C(1) << src % 64;
    }
    if (set.words && sorted)
        qsort(set.words, set.count, sizeof *set.words, compare_indices);
    return set;
}

static bool read_set_has(const read_set *set, uint64_t index)
{
    if (set->count)
        return bsearch(&index, set->words, set->count, sizeof index, compare_indices);
    return set->words[index / 64] >> index % 64 & 1;
}

/*
 * The source elements that `length` bytes at `at` from the source's start would touch: at most
 * two. The rest of `touched` is set to no element.
 */
static void elements_at(const xcopy_dma_work *w, int64_t at, uint64_t touched[2])
{
    const int64_t stride = (int64_t)w->src.stride, length = (int64_t)w->length;
    const int64_t phase = at % stride + (at % stride < 0 ? stride : 0);
    const int64_t element = at / stride - (at % stride < 0);
    touched[0] = phase < length ? (uint64_t)element : NO_ELEMENT;
    touched[1] = stride - phase < length ? (uint64_t)element + 1 : NO_ELEMENT;
}

/* The destination starts `distance` bytes after the source. */
static xcopy_status check_entries(const xcopy_dma_work *w, int64_t distance)
{
    const read_set set = read_set_make(w);
    if (!set.words)
        return xc_no_memory();
    xcopy_status status = XCOPY_OK;
    for (uint64_t i = 0, src, dst, touched[2]; i < w->count && status == XCOPY_OK; i++) {
        if (!entry_runs(w, i, &src, &dst))
            continue;
        elements_at(w, distance + (int64_t)(dst * w->dst.stride), touched);
        for (int t = 0; t < 2; t++) {
            if (touched[t] < w->src.count && read_set_has(&set, touched[t]))
                status = xc_fail(XCOPY_ERR_OVERLAP,
                                 "entry %" PRIu64 ": dst element %" PRIu64
                                 " would overlap src element %" PRIu64 ", which is read",
                                 i, dst, touched[t]);
        }
    }
    free(set.words);
    return status;
}

static xc_shape layer_shape(const xcopy_dma_work *w, const xcopy_elements *side, uint32_t layer)
{
    return (xc_shape){side->bases[layer], w->length, side->count, 1, side->stride};
}

/* `cleared` is the distance last found harmless: the layers of one array all have the same. */
static xcopy_status check_layers(const xcopy_dma_work *w, uint32_t src_layer, uint32_t dst_layer,
                                 int64_t *cleared)
{
    const xc_shape src = layer_shape(w, &w->src, src_layer);
    const xc_shape dst = layer_shape(w, &w->dst, dst_layer);
    const int64_t distance = (int64_t)((uintptr_t)dst.start - (uintptr_t)src.start);
    if (distance == *cleared || !xc_spans_meet(&src, &dst) ||
        (src.row_pitch == dst.row_pitch && !xc_shapes_overlap(&src, &dst)))
        return XCOPY_OK;
    *cleared = distance;
    return check_entries(w, distance);
}

/* Comparing like layers, and the first with every other, covers one array at any two ranges. */
xcopy_status xc_elements_check_overlap(const xcopy_dma_work *w)
{
    if (!xc_list_known(&w->src.index) || !xc_list_known(&w->dst.index) || w->live_count.ptr)
        return XCOPY_OK;
    int64_t cleared = INT64_MIN;
    for (uint32_t layer = 0; layer < w->layers; layer++)
        XC_TRY(check_layers(w, layer, layer, &cleared));
    for (uint32_t layer = 1; layer < w->layers; layer++) {
        XC_TRY(check_layers(w, 0, layer, &cleared));
        XC_TRY(check_layers(w, layer, 0, &cleared));
    }
    return XCOPY_OK;
}
