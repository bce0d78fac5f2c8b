/* Part of device.cuh: the threads that make a call together, and what they synchronise with. */
#ifndef XCOPY_DEVICE_TEAM_CUH
#define XCOPY_DEVICE_TEAM_CUH

#include <xcopy/handle.h>

#define XCOPY_DEVICE static __device__ __forceinline__

/* Who makes each call on a channel: one thread, or all of a warp or block with equal arguments. */
enum xcopy_scope {
    XCOPY_THREAD,
    XCOPY_WARP,
    XCOPY_BLOCK,
};

struct xcopy_team {
    unsigned rank, size;
};

XCOPY_DEVICE unsigned xcopy_warp_lane()
{
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

/* The lanes of `mask`, which include the caller. */
XCOPY_DEVICE xcopy_team xcopy_team_of_lanes(unsigned mask)
{
    return {(unsigned)__popc(mask & ((1u << xcopy_warp_lane()) - 1)), (unsigned)__popc(mask)};
}

XCOPY_DEVICE xcopy_team xcopy_team_of(xcopy_scope scope)
{
    if (scope == XCOPY_THREAD)
        return {0, 1};
    const unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const unsigned size = blockDim.x * blockDim.y * blockDim.z;
    if (scope == XCOPY_BLOCK)
        return {rank, size};
    return {rank % 32, min(32u, size - rank / 32 * 32)}; /* a block's last warp may be short */
}

/* Makes what each member has written visible to the others. */
XCOPY_DEVICE void xcopy_team_sync(xcopy_scope scope)
{
    if (scope == XCOPY_BLOCK)
        __syncthreads();
    else if (scope == XCOPY_WARP)
        __syncwarp();
}

/* Synchronises, and tells whether any member voted yes. */
XCOPY_DEVICE bool xcopy_team_any(xcopy_scope scope, bool vote)
{
    if (scope == XCOPY_BLOCK)
        return __syncthreads_or(vote);
    xcopy_team_sync(scope);
    return scope == XCOPY_WARP ? __any_sync(~0u, vote) : vote;
}

#define XCOPY_ONE_WAY_FENCES                                                                       \
    (__CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208)

/* Orders what the team has read and written before what the caller writes next, for the host too.
 */
XCOPY_DEVICE void xcopy_release_fence()
{
#if XCOPY_ONE_WAY_FENCES
    asm volatile("fence.release.sys;" ::: "memory");
#else
    asm volatile("fence.acq_rel.sys;" ::: "memory");
#endif
}

/* The rest is what ring.h asks of its includer. */

XCOPY_DEVICE xcopy_u64 xcopy_word_load(const xcopy_u64 *word)
{
    return *(const volatile xcopy_u64 *)word;
}

/* Orders later accesses after a load of `word` that has just been made. */
XCOPY_DEVICE void xcopy_word_acquire(const xcopy_u64 *word)
{
#if XCOPY_ONE_WAY_FENCES
    asm volatile("fence.acquire.sys;" ::: "memory");
#else
    asm volatile("{ .reg .u64 value; ld.acquire.sys.u64 value, [%0]; }" ::"l"(word) : "memory");
#endif
}

XCOPY_DEVICE void xcopy_word_store(xcopy_u64 *word, xcopy_u64 value)
{
    *(volatile xcopy_u64 *)word = value;
}

XCOPY_DEVICE void xcopy_word_store_pair(xcopy_u64 *words, xcopy_u64 first, xcopy_u64 second)
{
    asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" ::"l"(words), "l"(first), "l"(second)
                 : "memory");
}

XCOPY_DEVICE xcopy_u64 xcopy_word_add(xcopy_u64 *word, xcopy_u64 value)
{
    return atomicAdd(word, value);
}

XCOPY_DEVICE long long xcopy_clock_ns()
{
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

XCOPY_DEVICE void xcopy_sleep_ns(unsigned ns)
{
    __nanosleep(ns);
}

#endif
