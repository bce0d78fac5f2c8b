/*
 * Paging a KV cache. A sequence's blocks lie anywhere in each of 80 layers. One call swaps them
 * out to host memory, and one swaps them back into other blocks: a list of 96 indices moves 7,680
 * pieces, and is never expanded by the layers.
 */
#include "example.h"

enum {
    LAYERS = 80,
    BLOCKS = 256, /* in each layer */
    SWAPPED = 96,
    BLOCK_BYTES = 8192,
    BLOCK_WORDS = BLOCK_BYTES / sizeof(uint32_t),
};

static uint32_t word_of(uint32_t layer, uint32_t block, uint32_t word)
{
    return (layer * BLOCKS + block) * BLOCK_WORDS + word;
}

static void fill_layer(const machine *m, const xcopy_buffer *layer, uint32_t number,
                       const xcopy_buffer *host)
{
    uint32_t *words = xcopy_buffer_ptr(host);
    for (uint32_t i = 0; i < BLOCKS * BLOCK_WORDS; i++)
        words[i] = word_of(number, 0, i);
    copy_all(m, layer, host);
}

/* `holds` says which block's original words each block should have now. */
static uint64_t check_layer(const machine *m, const xcopy_buffer *layer, uint32_t number,
                            const xcopy_buffer *host, const int32_t holds[BLOCKS])
{
    copy_all(m, host, layer);
    const uint32_t *words = xcopy_buffer_ptr(host);
    uint64_t wrong = 0;
    for (uint32_t i = 0; i < BLOCKS * BLOCK_WORDS; i++)
        wrong += words[i] != word_of(number, (uint32_t)holds[i / BLOCK_WORDS], i % BLOCK_WORDS);
    return wrong;
}

static void swap(const machine *m, const char *name, const xcopy_dma_params *params)
{
    const double start = seconds();
    check(xcopy_dma(m->ctx, params, m->queue));
    check(xcopy_queue_wait(m->queue));
    printf("swapped %s in %.0f us\n", name, (seconds() - start) * 1e6);
}

int main(void)
{
    machine m = machine_open();
    printf("kv_swap: %d of %d blocks of %d bytes in %d layers, on %s\n", SWAPPED, BLOCKS,
           BLOCK_BYTES, LAYERS, m.info.name);

    xcopy_buffer *staging = allocate(&m, m.far, (uint64_t)BLOCKS * BLOCK_BYTES), *buffers[LAYERS];
    xcopy_layer layers[LAYERS];
    for (uint32_t l = 0; l < LAYERS; l++) {
        buffers[l] = allocate(&m, m.near, (uint64_t)BLOCKS * BLOCK_BYTES);
        layers[l] = (xcopy_layer){.buffer = buffers[l]};
        fill_layer(&m, buffers[l], l, staging);
    }
    const xcopy_buffer_array cache = {
        .layers = layers, .layer_count = LAYERS, .element_size = BLOCK_BYTES, .count = BLOCKS};

    /* On the host, all layers of a block lie together, so that a block can go to disk whole. */
    xcopy_buffer *space = allocate(&m, m.far, (uint64_t)SWAPPED * LAYERS * BLOCK_BYTES);
    const xcopy_buffer_array swapped = {.buffer = space,
                                        .element_size = BLOCK_BYTES,
                                        .count = SWAPPED,
                                        .stride = (uint64_t)LAYERS * BLOCK_BYTES,
                                        .layer_count = LAYERS,
                                        .layer_stride = BLOCK_BYTES};

    int32_t before[SWAPPED], after[SWAPPED], holds[BLOCKS];
    for (int32_t block = 0; block < BLOCKS; block++)
        holds[block] = block;
    for (int32_t i = 0; i < SWAPPED; i++) {
        before[i] = i * 37 % BLOCKS;
        after[i] = (i * 101 + 7) % BLOCKS;
        holds[after[i]] = before[i];
    }
    swap(&m, "out",
         xcopy_dma_params(.src = cache, .src_index = {before}, .dst = swapped, .count = SWAPPED));
    swap(&m, "in",
         xcopy_dma_params(.src = swapped, .dst = cache, .dst_index = {after}, .count = SWAPPED));

    uint64_t wrong = 0;
    for (uint32_t l = 0; l < LAYERS; l++) {
        wrong += check_layer(&m, buffers[l], l, staging, holds);
        check(xcopy_buffer_release(buffers[l], m.queue));
    }
    const int status = report(&m, wrong, "words of the cache");
    check(xcopy_buffer_release(space, m.queue));
    check(xcopy_buffer_release(staging, m.queue));
    machine_close(&m);
    return status;
}
