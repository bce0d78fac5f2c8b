/* Kernels that use device.cuh as an application would. NVRTC compiles this file too. */
#include <xcopy/device.cuh>

#include "kernels.h"

/* The caller's team among all of the grid's, which is one-dimensional; its blocks need not be. */
XCOPY_DEVICE xcopy_team teams_of(xcopy_scope scope)
{
    const xcopy_team block = xcopy_team_of(XCOPY_BLOCK);
    const unsigned each = scope == XCOPY_THREAD ? 1 : scope == XCOPY_WARP ? 32 : block.size;
    const unsigned teams = (block.size + each - 1) / each;
    return {blockIdx.x * teams + block.rank / each, gridDim.x * teams};
}

XCOPY_DEVICE xcopy_element find(const xcopy_handle &handle, const test_slice &slice)
{
    const xcopy_element whole = xcopy_element_at(handle, slice.array, slice.index, slice.layer);
    if (!slice.offset && !slice.bytes)
        return whole;
    return xcopy_element_slice(whole, slice.offset, slice.bytes);
}

template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status enqueue(xcopy_channel<Scope> &channel, const xcopy_handle &handle,
                                  const test_request &r)
{
    const xcopy_tile tile = {r.x, r.y, r.width, r.height, (xcopy_padding)r.padding, r.image};
    if (r.action == TEST_COPY)
        return xcopy_channel_copy(channel, find(handle, r.dst), find(handle, r.src));
    if (r.action == TEST_GATHER)
        return xcopy_channel_gather(channel, find(handle, r.dst), tile);
    return xcopy_channel_scatter(channel, tile, find(handle, r.dst));
}

/* The team's last thread records the statuses, since its first is the one that finds them out. */
template <xcopy_scope Scope>
XCOPY_DEVICE void script(const xcopy_handle &handle, test_request *requests, unsigned count)
{
    auto channel = xcopy_channel_open<Scope>(handle);
    const xcopy_team teams = teams_of(Scope), team = xcopy_team_of(Scope);
    for (unsigned i = teams.rank; i < count; i += teams.size) {
        const test_request request = requests[i];
        const xcopy_status enqueued = enqueue(channel, handle, request);
        const xcopy_ticket ticket = xcopy_channel_commit(channel);
        xcopy_status completed = XCOPY_NOT_READY;
        if (request.ending == TEST_WAIT)
            completed = xcopy_channel_wait(channel, ticket);
        while (request.ending == TEST_POLL && completed == XCOPY_NOT_READY)
            completed = xcopy_channel_test(channel, ticket);
        if (team.rank == team.size - 1) {
            requests[i].enqueued = enqueued;
            requests[i].completed = completed;
        }
    }
}

/*
 * Writes an element of array 0, sends it to array 1, spoils it, fetches it back and reads it, with
 * another thread on each word each time. Stale caches and missing barriers show up as errors.
 */
template <xcopy_scope Scope>
XCOPY_DEVICE void echo(const xcopy_handle &handle, unsigned *errors, unsigned rounds)
{
    auto channel = xcopy_channel_open<Scope>(handle);
    const xcopy_team team = xcopy_team_of(Scope);
    const unsigned index = teams_of(Scope).rank;
    const xcopy_element near = xcopy_element_at(handle, 0, index);
    const xcopy_element far = xcopy_element_at(handle, 1, index);
    unsigned *words = (unsigned *)near.ptr, wrong = 0;
    const unsigned count = near.bytes / 4;
    for (unsigned round = 0; round < rounds; round++) {
        const unsigned first = (team.rank + round) % team.size, stamp = index << 20 | round << 12;
#pragma unroll 1
        for (int back = 0; back < 2; back++) {
            for (unsigned i = first; i < count; i += team.size)
                words[i] = back ? words[i] ^ ~0u : stamp + i;
            xcopy_channel_copy(channel, back ? near : far, back ? far : near);
            wrong += xcopy_channel_wait(channel, xcopy_channel_commit(channel)) != XCOPY_OK;
        }
        for (unsigned i = (first + 1) % team.size; i < count; i += team.size)
            wrong += words[i] != stamp + i;
    }
    if (wrong)
        atomicAdd(errors, wrong);
}

#define KERNELS(name, scope)                                                                       \
    extern "C" __global__ void script_##name(xcopy_handle handle, test_request *requests,          \
                                             unsigned count)                                       \
    {                                                                                              \
        script<scope>(handle, requests, count);                                                    \
    }                                                                                              \
    extern "C" __global__ void echo_##name(xcopy_handle handle, unsigned *errors, unsigned rounds) \
    {                                                                                              \
        echo<scope>(handle, errors, rounds);                                                       \
    }

KERNELS(warp, XCOPY_WARP)
#ifndef __CUDACC_RTC__ /* the same templates again, at seconds each */
KERNELS(thread, XCOPY_THREAD)
KERNELS(block, XCOPY_BLOCK)
#endif

/* Every thread that a GPU can hold enqueues elements from array 1 to array 0, then waits once. */
extern "C" __global__ void __launch_bounds__(1024)
    flood(xcopy_handle handle, unsigned *errors, unsigned count)
{
    auto channel = xcopy_channel_open<XCOPY_THREAD>(handle);
    const xcopy_team teams = teams_of(XCOPY_THREAD);
    for (unsigned i = teams.rank; i < count; i += teams.size)
        xcopy_channel_copy(channel, xcopy_element_at(handle, 0, i),
                           xcopy_element_at(handle, 1, test_flood_source(i, count)));
    if (xcopy_channel_wait(channel, xcopy_channel_commit(channel)) != XCOPY_OK)
        atomicAdd(errors, 1);
}

/*
 * One warp copies from array 1 to array 0, slowly, while all other threads hold their SMs. Sets
 * flags[0] once it runs and flags[1] at its end, and counts time-outs in flags[2].
 */
extern "C" __global__ void __launch_bounds__(1024)
    hog(xcopy_handle handle, volatile unsigned *flags, unsigned count)
{
    const long long since = xcopy_clock_ns();
    if (teams_of(XCOPY_WARP).rank != 0) {
        while (threadIdx.x == 0 && !flags[1] && xcopy_clock_ns() - since < 2000000000)
            __nanosleep(200000);
    } else {
        auto channel = xcopy_channel_open<XCOPY_WARP>(handle);
        unsigned late = 0;
        flags[0] = 1;
        for (unsigned i = 0; i < count; i++) {
            xcopy_channel_copy(channel, xcopy_element_at(handle, 0, i),
                               xcopy_element_at(handle, 1, i));
            late += xcopy_channel_wait(channel, xcopy_channel_commit(channel)) != XCOPY_OK;
            __nanosleep(50000);
        }
        flags[2] = late;
        flags[1] = 1;
    }
    __syncthreads();
}

extern "C" __global__ void newcomer(unsigned *ran)
{
    *ran = 1;
}
