#include "elements.h"

#include "error.h"
#include "list.h"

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
    return *src != UINT64_MAX && *dst != UINT64_MAX;
}

static int compare_indices(const void *a, const void *b)
{
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static read_set read_set_make(const xcopy_dma_work *w)
{
    const uint64_t words = xc_div_up(w->src.count, 64);
    const bool sorted = words > 16 * w->count;
    read_set set = {calloc(sorted ? w->count : words, sizeof *set.words), sorted ? w->count : 0};
    for (uint64_t i = 0, src, dst; set.words && i < w->count; i++) {
        const bool runs = entry_runs(w, i, &src, &dst);
        if (sorted)
            set.words[i] = runs ? src : UINT64_MAX;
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

/* Element j of the destination lies on element j + shift of the source. */
static xcopy_status check_shift(const xcopy_dma_work *w, int64_t shift)
{
    const read_set set = read_set_make(w);
    if (!set.words)
        return xc_no_memory();
    xcopy_status status = XCOPY_OK;
    for (uint64_t i = 0, src, dst; i < w->count && status == XCOPY_OK; i++) {
        if (!entry_runs(w, i, &src, &dst))
            continue;
        const uint64_t under = dst + (uint64_t)shift;
        if (under < w->src.count && read_set_has(&set, under))
            status = xc_fail(XCOPY_ERR_OVERLAP,
                             "entry %" PRIu64 ": dst element %" PRIu64
                             " would overlap src element %" PRIu64 ", which is read",
                             i, dst, under);
    }
    free(set.words);
    return status;
}

/* `cleared` is the distance last found harmless: the layers of one array all have the same. */
static xcopy_status check_layers(const xcopy_dma_work *w, uint32_t src_layer, uint32_t dst_layer,
                                 int64_t *cleared)
{
    const int64_t stride = (int64_t)w->src.stride, length = (int64_t)w->length;
    const int64_t distance =
        (int64_t)((uintptr_t)w->dst.bases[dst_layer] - (uintptr_t)w->src.bases[src_layer]);
    if (distance == *cleared || distance >= (int64_t)(w->src.count - 1) * stride + length ||
        -distance >= (int64_t)(w->dst.count - 1) * stride + length)
        return XCOPY_OK;
    *cleared = distance;

    const int64_t phase = (distance % stride + stride) % stride;
    const int64_t shift = (distance - phase) / stride;
    if (phase < length)
        XC_TRY(check_shift(w, shift));
    return stride - phase < length ? check_shift(w, shift + 1) : XCOPY_OK;
}

/* Comparing like layers, and the first with every other, covers one array at any two ranges. */
xcopy_status xc_elements_check_overlap(const xcopy_dma_work *w)
{
    if (w->src.stride != w->dst.stride || !xc_list_known(&w->src.index) ||
        !xc_list_known(&w->dst.index) || w->live_count.ptr)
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
