/* Part of device.cuh: the two things that a kernel's request can name. */
#ifndef XCOPY_DEVICE_ELEMENT_CUH
#define XCOPY_DEVICE_ELEMENT_CUH

#include <xcopy/border.h>
#include <xcopy/device/team.cuh>

/* Registered memory, as a lookup found it. Kernels may read the first two fields. */
struct xcopy_element {
    unsigned char *ptr; /* NULL if it is skipped, or out of range */
    xcopy_u64 bytes;
    xcopy_u64 report; /* why it is out of range, for the request that uses it */
    unsigned region;
};

/* A window on an image. In an element its planes lie one after another, with packed rows. */
struct xcopy_tile {
    long long x, y;         /* the origin: anywhere on the subsampling grid */
    unsigned width, height; /* in full-size pixels; subsampled planes round up */
    xcopy_padding padding;  /* what a gather reads outside the image */
    long long image;        /* -1 skips the tile */
};

/* An entry of a handle's tables, which never change; or zeros unless `wanted`, with no branch. */
template <typename Entry> XCOPY_DEVICE Entry xcopy_table_read(const Entry *entry, bool wanted)
{
    static_assert(sizeof(Entry) % 16 == 0, "the tables are read 16 bytes at a time");
    xcopy_u64 words[sizeof(Entry) / 8] = {};
#pragma unroll
    for (unsigned i = 0; i < sizeof(Entry) / 8; i += 2)
        asm("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p ld.global.nc.v2.u64 {%0, %1}, [%2]; }"
            : "+l"(words[i]), "+l"(words[i + 1])
            : "l"((const xcopy_u64 *)entry + i), "r"((unsigned)wanted));
    Entry result;
    memcpy(&result, words, sizeof result);
    return result;
}

XCOPY_DEVICE bool xcopy_element_skipped(const xcopy_element &element)
{
    return !element.ptr && !element.report;
}

#endif
