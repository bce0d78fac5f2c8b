/*
 * Status words. Work in flight and graphs may write one after its queue and its xcopy context have
 * gone, so they lie in pages that belong to the process and last as long as their CUDA context.
 */
#include <stdlib.h>

#include "internal.h"

enum {
    PAGE_WORDS = 512
};

typedef struct xc_status_slot {
    uint64_t *at;
    const xc_block *block;
    atomic_bool taken;
} xc_status_slot;

typedef struct page {
    struct page *next;
    xc_block block;
    xc_status_slot words[PAGE_WORDS];
} page;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static page *pages;

static int first_free(const page *p)
{
    int i = 0;
    while (i < PAGE_WORDS && p->words[i].taken)
        i++;
    return i;
}

/* Finds or adds a page of the context that has a free word. */
static xcopy_status find_page(const xc_cuda *cuda, CUcontext context, int device, page **found)
{
    for (page *p = pages; p; p = p->next) {
        if (p->block.context == context && xc_block_alive(&p->block) &&
            first_free(p) < PAGE_WORDS) {
            *found = p;
            return XCOPY_OK;
        }
    }
    page *p = calloc(1, sizeof *p);
    if (!p)
        return xc_out_of_memory(cuda);
    const xcopy_status status =
        xc_block_create(cuda, context, device, PAGE_WORDS * sizeof(uint64_t), false, &p->block);
    if (status) {
        free(p);
        return status;
    }
    for (int i = 0; i < PAGE_WORDS; i++)
        p->words[i] = (xc_status_slot){(uint64_t *)p->block.pinned + i, &p->block};
    p->next = pages;
    *found = pages = p;
    return XCOPY_OK;
}

xcopy_status xc_witness_find(const xc_cuda *cuda, CUcontext context, int device,
                             const xc_block **witness)
{
    page *p;
    pthread_mutex_lock(&lock);
    const xcopy_status status = find_page(cuda, context, device, &p);
    pthread_mutex_unlock(&lock);
    if (!status)
        *witness = &p->block;
    return status;
}

static xcopy_status assign(const xc_cuda *cuda, xc_queue *queue, int device)
{
    /* A default stream's queue visits many contexts, so its word goes in one that stays. */
    CUcontext context = queue->context;
    xcopy_status status = context ? XCOPY_OK : xc_context_primary(cuda, device, &context);
    page *p;
    if (!status)
        status = find_page(cuda, context, device, &p);
    if (status)
        return status;
    xc_status_slot *word = &p->words[first_free(p)];
    word->taken = true;
    *word->at = 0;
    queue->word = word;
    return XCOPY_OK;
}

/* A default stream's queue outlasts a reset of the device, which its word does not. */
static bool has_word(const xc_queue *queue)
{
    const xc_status_slot *word = queue->word;
    return word && (queue->context || xc_block_alive(word->block));
}

xcopy_status xc_status_word(void *state, xcopy_visit *visit, uint64_t **word)
{
    xc_queue *queue = visit->queue;
    if (!has_word(queue)) {
        pthread_mutex_lock(&lock);
        const xcopy_status status =
            has_word(queue) ? XCOPY_OK : assign(state, queue, visit->lane.device);
        pthread_mutex_unlock(&lock);
        if (status)
            return status;
    }
    if (visit->lane.capturing)
        queue->word_captured = true;
    const xc_status_slot *own = queue->word;
    *word = own->at;
    return XCOPY_OK;
}

static void give_back(void *word)
{
    ((xc_status_slot *)word)->taken = false;
}

/* A word that a graph may know is never used again. */
void xc_status_release(xc_queue *queue)
{
    CUstreamCaptureStatus capture;
    if (!queue->word || queue->word_captured || xc_cu.StreamIsCapturing(queue->stream, &capture) ||
        capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return;
    if (xc_cu.StreamQuery(queue->stream) == CUDA_SUCCESS)
        give_back(queue->word);
    else
        xc_cu.LaunchHostFunc(queue->stream, give_back, queue->word);
}
