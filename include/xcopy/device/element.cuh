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

XCOPY_DEVICE bool xcopy_element_skipped(const xcopy_element &element)
{
    return !element.ptr && !element.report;
}

#endif
