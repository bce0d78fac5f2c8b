/*
 * A kernel fetches rows of a table in pinned memory, with no return to the host.
 *
 * Each warp walks the table: the row that it has just fetched decides which comes next, so the host
 * could not have sent them ahead. The host takes the same walks afterwards, to check every byte.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xcopy/device.cuh>
#include <xcopy/xcopy.h>

constexpr unsigned ROWS = 1 << 16, ROW_WORDS = 256, WALKS = 512, STEPS = 16, THREADS = 128;
constexpr size_t ROW_BYTES = ROW_WORDS * sizeof(unsigned);

/* The arrays of the datapath. */
constexpr int TABLE = 0, TRAIL = 1;

__global__ void __launch_bounds__(THREADS) walk(xcopy_handle handle)
{
    auto channel = xcopy_channel_open<XCOPY_WARP>(handle);
    const unsigned walker = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    unsigned row = walker;
    for (unsigned step = 0; step < STEPS; step++) {
        const xcopy_element slot = xcopy_element_at(handle, TRAIL, walker * STEPS + step);
        xcopy_channel_copy(channel, slot, xcopy_element_at(handle, TABLE, row));
        if (xcopy_channel_wait(channel, xcopy_channel_commit(channel)) != XCOPY_OK)
            return; /* the host hears why from xcopy_datapath_wait() */
        row = ((const unsigned *)slot.ptr)[step] % ROWS;
    }
}

static void check(xcopy_status status)
{
    if (status != XCOPY_OK) {
        fprintf(stderr, "fetch_rows: %s\n", xcopy_error_message());
        exit(EXIT_FAILURE);
    }
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        check(xcopy_error_set(XCOPY_ERR_DRIVER, "%s", cudaGetErrorString(error)));
}

static unsigned count_wrong_rows(const unsigned *table, const unsigned *trail)
{
    unsigned wrong = 0;
    for (unsigned walker = 0; walker < WALKS; walker++) {
        for (unsigned step = 0, row = walker; step < STEPS; step++, trail += ROW_WORDS) {
            wrong += memcmp(trail, table + row * ROW_WORDS, ROW_BYTES) != 0;
            row = table[row * ROW_WORDS + step] % ROWS;
        }
    }
    return wrong;
}

int main()
{
    constexpr size_t trail_bytes = WALKS * STEPS * ROW_BYTES;
    unsigned *table, *trail, *result;
    check(cudaMallocHost(&table, ROWS * ROW_BYTES));
    check(cudaMalloc(&trail, trail_bytes));
    check(cudaMallocHost(&result, trail_bytes));
    for (unsigned i = 0; i < ROWS * ROW_WORDS; i++)
        table[i] = (i ^ i >> 7) * 2654435761u >> 5;

    xcopy_buffer_array arrays[2] = {};
    arrays[TABLE].ptr = table;
    arrays[TABLE].count = ROWS;
    arrays[TRAIL].ptr = trail;
    arrays[TRAIL].count = WALKS * STEPS;
    arrays[TABLE].element_size = arrays[TRAIL].element_size = ROW_BYTES;
    xcopy_datapath_params params = {sizeof params};
    params.arrays = arrays;
    params.array_count = 2;

    xcopy_context *ctx;
    xcopy_queue *queue;
    xcopy_datapath *datapath;
    xcopy_handle handle;
    check(xcopy_open(nullptr, &ctx));
    check(xcopy_queue_create(ctx, nullptr, &queue));
    check(xcopy_datapath_create(ctx, &params, queue, &datapath));
    check(xcopy_datapath_handle(datapath, XCOPY_HANDLE_VERSION, &handle));

    walk<<<WALKS * 32 / THREADS, THREADS, 0, (cudaStream_t)xcopy_queue_stream(queue)>>>(handle);
    check(cudaGetLastError());
    check(xcopy_datapath_wait(datapath, queue));

    check(cudaMemcpy(result, trail, trail_bytes, cudaMemcpyDeviceToHost));
    const unsigned wrong = count_wrong_rows(table, result);
    xcopy_datapath_info info = {sizeof info};
    check(xcopy_datapath_query(datapath, &info));
    printf("One kernel fetched %u rows of %zu bytes through the %s engine; %u are wrong.\n",
           WALKS * STEPS, ROW_BYTES, info.engine, wrong);

    check(xcopy_datapath_release(datapath, nullptr));
    xcopy_queue_release(queue);
    xcopy_close(ctx);
    check(cudaFreeHost(result));
    check(cudaFree(trail));
    check(cudaFreeHost(table));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
