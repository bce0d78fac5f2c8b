/*
 * All that the kernels need of the GPU. Compiled as C, the accesses are only declared, and the
 * tests define them.
 */
#ifndef XCOPY_CUDA_KERNEL_MACHINE_H
#define XCOPY_CUDA_KERNEL_MACHINE_H

#include "cuda-kernel/kernels.h"

/* Up to 16 bytes, from the lowest of `x` on. */
typedef struct xc_word {
    uint32_t x, y, z, w;
} xc_word;

typedef struct xc_thread {
    uint32_t block, blocks;
    uint32_t index, threads; /* within the block */
} xc_thread;

/* A lean kernel has fewer registers than a block may have, so that more blocks share an SM. */
#define XC_KERNEL(name, type) XC_KERNEL_WITHIN(__launch_bounds__(XC_MAX_THREADS), name, type)
#define XC_LEAN_KERNEL(name, type, registers) XC_KERNEL_WITHIN(__maxnreg__(registers), name, type)

#ifndef __CUDACC__

#define XC_DEVICE static inline
#define XC_OUTLINED static
/* Keeps the compiler from working out, before a loop, all that follows from a 32-bit variable. */
#define XC_FORGET(variable) (void)0
#define XC_UNROLLED
#define XC_UNROLLED_TWICE
#define XC_ROLLED
#define XC_KERNEL_WITHIN(limit, name, type) static void xc_##name(const type *args, xc_thread self)

/* `size` is 1, 2, 4, 8 or 16, and divides `at`. */
xc_word xc_load(uint64_t at, uint32_t size);
void xc_store(uint64_t at, uint32_t size, xc_word word);

/* Starts to bring a byte that is about to be written into the L2 cache. */
void xc_prefetch(uint64_t at);

/* Starts to bring a byte that is about to be read, and the rest of its line, into that cache. */
XC_DEVICE void xc_read_ahead(uint64_t at)
{
    xc_load(at, 1);
}

/* `size` is 1 or 16, and divides `x`. */
xc_word xc_surface_load(xc_surface row, uint32_t x, uint32_t size);
void xc_surface_store(xc_surface row, uint32_t x, uint32_t size, xc_word word);

/* The block's shared memory, which has addresses of its own. Sizes are as for xc_load(). */
uint32_t xc_shared_start(void);
xc_word xc_shared_load(uint32_t at, uint32_t size);
void xc_shared_store(uint32_t at, uint32_t size, xc_word word);

/* Starts to copy an aligned word into it. The thread's next xc_shared_wait() completes that. */
void xc_shared_fetch(uint32_t at, uint64_t from, bool far);
void xc_shared_wait(void);

/* Waits for every thread of the block, and orders their accesses to shared memory. */
void xc_barrier(void);

/* Nanoseconds, which wrap. Here each reading is later than any pace could ask for. */
XC_DEVICE uint32_t xc_clock(void)
{
    static uint32_t now;
    return now += 1U << 30;
}

/* Waits until the thread's stores have arrived, even those to the host. */
XC_DEVICE void xc_stores_wait(void)
{
}

/* Byte i of the result is the byte of `word` that digit i of the hexadecimal `choice` names. */
XC_DEVICE uint32_t xc_pick_bytes(uint32_t word, uint32_t choice)
{
    uint32_t picked = 0;
    for (uint32_t i = 0; i < 4; i++)
        picked |= (word >> 8 * (choice >> 4 * i & 3) & 0xff) << 8 * i;
    return picked;
}

XC_DEVICE uint32_t xc_add_low_half(uint32_t sum, uint32_t halves)
{
    return sum + (halves & 0xffff);
}

XC_DEVICE uint32_t xc_funnel(uint32_t low, uint32_t high, uint32_t bits)
{
    return (uint32_t)(((uint64_t)high << 32 | low) >> (bits & 31));
}

#define xc_count_bits(word) ((uint32_t)__builtin_popcount(word))

XC_DEVICE uint32_t xc_multiply_high(uint32_t a, uint32_t b)
{
    return (uint32_t)((uint64_t)a * b >> 32);
}

#else

#define XC_DEVICE static __device__ __forceinline__
#define XC_OUTLINED static __device__ __noinline__
#define XC_FORGET(variable) asm volatile("" : "+r"(variable))
#define XC_UNROLLED _Pragma("unroll")
#define XC_UNROLLED_TWICE _Pragma("unroll 2")
#define XC_ROLLED _Pragma("unroll 1")
#define XC_KERNEL_WITHIN(limit, name, type)                                                        \
    XC_DEVICE void name##_body(const type *args, xc_thread self);                                  \
    extern "C" __global__ void limit xc_##name(const __grid_constant__ type args)                  \
    {                                                                                              \
        name##_body(&args, {blockIdx.x, gridDim.x, threadIdx.x, blockDim.x});                      \
    }                                                                                              \
    XC_DEVICE void name##_body(const type *args, xc_thread self)

#define xc_funnel __funnelshift_r
#define xc_count_bits __popc
#define xc_multiply_high __umulhi
#define xc_pick_bytes(word, choice) __byte_perm(word, 0, choice)
#define xc_add_low_half(sum, halves) __dp2a_lo((uint32_t)(halves), 1U, (uint32_t)(sum))
#define xc_barrier __syncthreads
#define xc_stores_wait __threadfence_system

XC_DEVICE uint32_t xc_clock(void)
{
    uint32_t now;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
    return now;
}

/* The bodies of the accesses to either space of memory. `at` is an operand of the assembler. */
#define XC_LOAD(space, at, size)                                                                   \
    xc_word v = {};                                                                                \
    if ((size) == 16)                                                                              \
        asm volatile("ld." space ".v4.u32 {%0, %1, %2, %3}, [%4];"                                 \
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)                                  \
                     : at);                                                                        \
    else if ((size) == 8)                                                                          \
        asm volatile("ld." space ".v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : at);           \
    else if ((size) == 4)                                                                          \
        asm volatile("ld." space ".u32 %0, [%1];" : "=r"(v.x) : at);                               \
    else if ((size) == 2)                                                                          \
        asm volatile("ld." space ".u16 %0, [%1];" : "=r"(v.x) : at);                               \
    else                                                                                           \
        asm volatile("ld." space ".u8 %0, [%1];" : "=r"(v.x) : at);                                \
    return v;

#define XC_STORE(space, at, size, v)                                                               \
    if ((size) == 16)                                                                              \
        asm volatile("st." space ".v4.u32 [%0], {%1, %2, %3, %4};" ::at, "r"(v.x), "r"(v.y),       \
                     "r"(v.z), "r"(v.w));                                                          \
    else if ((size) == 8)                                                                          \
        asm volatile("st." space ".v2.u32 [%0], {%1, %2};" ::at, "r"(v.x), "r"(v.y));              \
    else if ((size) == 4)                                                                          \
        asm volatile("st." space ".u32 [%0], %1;" ::at, "r"(v.x));                                 \
    else if ((size) == 2)                                                                          \
        asm volatile("st." space ".u16 [%0], %1;" ::at, "r"(v.x));                                 \
    else                                                                                           \
        asm volatile("st." space ".u8 [%0], %1;" ::at, "r"(v.x));

/*
 * Plain loads, which the L1 cache merges even from pinned memory. With read-only ones, the
 * assembler puts stores between them, and a thread has only one in flight.
 */
XC_DEVICE xc_word xc_load(uint64_t at, uint32_t size){XC_LOAD("global", "l"(at), size)}

XC_DEVICE void xc_read_ahead(uint64_t at)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}

/* The bulk instruction fetches little more than the sector. */
XC_DEVICE void xc_prefetch(uint64_t at)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], 16;" ::"l"(at - at % XC_WORD));
#else
    xc_read_ahead(at);
#endif
}

XC_DEVICE void xc_store(uint64_t at, uint32_t size, xc_word v){XC_STORE("global", "l"(at), size, v)}

XC_DEVICE uint32_t xc_shared_start(void)
{
    extern __shared__ uint4 xc_shared_words[];
    uint32_t start = (uint32_t)__cvta_generic_to_shared(xc_shared_words);
    asm("" : "+r"(start)); /* or the compiler works it out again at every access */
    return start;
}

XC_DEVICE xc_word xc_shared_load(uint32_t at, uint32_t size){XC_LOAD("shared", "r"(at), size)}

XC_DEVICE void xc_shared_store(uint32_t at, uint32_t size,
                               xc_word v){XC_STORE("shared", "r"(at), size, v)}

XC_DEVICE void xc_shared_fetch(uint32_t at, uint64_t from, bool far)
{
#if __CUDA_ARCH__ >= 800
    /* Only by way of the L1 cache do a warp's words cross PCIe as whole lines. */
    if (far)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(at), "l"(from));
    else
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(at), "l"(from));
#else
    xc_shared_store(at, XC_WORD, xc_load(from, XC_WORD));
#endif
}

XC_DEVICE void xc_shared_wait(void)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

template <typename T> XC_DEVICE T xc_surface_read(xc_surface row, int x)
{
    const cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero;
    if (row.shape == XC_SURFACE_2D)
        return surf2Dread<T>(row.handle, x, row.y, mode);
    if (row.shape == XC_SURFACE_3D)
        return surf3Dread<T>(row.handle, x, row.y, row.z, mode);
    if (row.shape == XC_SURFACE_2D_LAYERED)
        return surf2DLayeredread<T>(row.handle, x, row.y, row.z, mode);
    if (row.shape == XC_SURFACE_1D_LAYERED)
        return surf1DLayeredread<T>(row.handle, x, row.z, mode);
    return surf1Dread<T>(row.handle, x, mode);
}

template <typename T> XC_DEVICE void xc_surface_write(xc_surface row, int x, T value)
{
    const cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero;
    if (row.shape == XC_SURFACE_2D)
        surf2Dwrite(value, row.handle, x, row.y, mode);
    else if (row.shape == XC_SURFACE_3D)
        surf3Dwrite(value, row.handle, x, row.y, row.z, mode);
    else if (row.shape == XC_SURFACE_2D_LAYERED)
        surf2DLayeredwrite(value, row.handle, x, row.y, row.z, mode);
    else if (row.shape == XC_SURFACE_1D_LAYERED)
        surf1DLayeredwrite(value, row.handle, x, row.z, mode);
    else
        surf1Dwrite(value, row.handle, x, mode);
}

/* Surfaces are addressed in bytes, and an access need not have the size of an element. */
XC_DEVICE xc_word xc_surface_load(xc_surface row, uint32_t x, uint32_t size)
{
    if (size == 1)
        return {xc_surface_read<uint8_t>(row, x)};
    const uint4 v = xc_surface_read<uint4>(row, x);
    return {v.x, v.y, v.z, v.w};
}

XC_DEVICE void xc_surface_store(xc_surface row, uint32_t x, uint32_t size, xc_word v)
{
    if (size == 1)
        xc_surface_write(row, x, (uint8_t)v.x);
    else
        xc_surface_write(row, x, make_uint4(v.x, v.y, v.z, v.w));
}

#endif
#endif
