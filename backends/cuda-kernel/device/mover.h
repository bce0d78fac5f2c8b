/*
 * The 16-byte mover: fills one aligned word of a destination row from a source at any offset, in
 * linear memory or a surface. It loads the one or two aligned words that hold the bytes, shifts
 * them into place, and stores only the bytes that belong to the row.
 *
 * Every word that it loads holds a byte of the request, so it touches no other page, and lies
 * within the source's bounds, so it never reads past an allocation.
 *
 * A move is aimed, fetched and then put, so that a thread can have several in flight.
 */
#ifndef XCOPY_CUDA_KERNEL_MOVER_H
#define XCOPY_CUDA_KERNEL_MOVER_H

#include "machine.h"

/* A byte of either kind of memory. Where the shape is a constant, the other kind costs nothing. */
typedef struct xc_spot {
    uint64_t at;
    xc_surface row;
} xc_spot;

/* The addresses, or the x of a surface, that a load may cover. */
typedef struct xc_bounds {
    uint64_t start, end;
} xc_bounds;

typedef struct xc_move {
    xc_spot dst;       /* aligned */
    int32_t from, to;  /* the bytes of it to write; none unless from < to */
    uint32_t shift;    /* where byte 0 lies in `low` and `high` */
    xc_word low, high; /* as loaded */
} xc_move;

XC_DEVICE xc_spot xc_spot_linear(uint64_t at)
{
    const xc_spot spot = {at, {0, XC_SURFACE_NONE, 0, 0, 0}};
    return spot;
}

XC_DEVICE xc_word xc_spot_load(xc_spot spot, uint64_t at, uint32_t size)
{
    return spot.row.shape ? xc_surface_load(spot.row, (uint32_t)at, size) : xc_load(at, size);
}

XC_DEVICE void xc_spot_store(xc_spot spot, uint64_t at, uint32_t size, xc_word word)
{
    if (spot.row.shape)
        xc_surface_store(spot.row, (uint32_t)at, size, word);
    else
        xc_store(at, size, word);
}

/* Bytes `shift` to `shift + 15` of two words. */
XC_DEVICE xc_word xc_word_shift(xc_word low, xc_word high, uint32_t shift)
{
    if (shift & 8) {
        const xc_word next = {low.z, low.w, high.x, high.y};
        low = next;
        high.x = high.z;
        high.y = high.w;
    }
    if (shift & 4) {
        const xc_word next = {low.y, low.z, low.w, high.x};
        low = next;
        high.x = high.y;
    }
    const xc_word word = {xc_funnel(low.x, low.y, shift * 8), xc_funnel(low.y, low.z, shift * 8),
                          xc_funnel(low.z, low.w, shift * 8), xc_funnel(low.w, high.x, shift * 8)};
    return word;
}

/* Drops the first `size` bytes, at most 8, and appends those of `next`. */
XC_DEVICE xc_word xc_word_push(xc_word word, xc_word next, uint32_t size)
{
    return xc_word_shift(word, next, size);
}

/* A word that starts with byte `index` of another, and is right up to the next multiple of 4. */
XC_DEVICE xc_word xc_word_from(xc_word word, uint32_t index)
{
    const uint32_t part = index & 8 ? (index & 4 ? word.w : word.z) : (index & 4 ? word.y : word.x);
    const xc_word rest = {part >> (index & 3) * 8, 0, 0, 0};
    return rest;
}

/* Stores bytes `from` up to `to`, each in the widest aligned piece of up to 4 bytes. */
XC_DEVICE void xc_word_store_part(uint64_t at, xc_word word, uint32_t from, uint32_t to)
{
    if (from & 1) {
        xc_store(at + from, 1, xc_word_from(word, from));
        from += 1;
    }
    if (to & 1) {
        to -= 1;
        xc_store(at + to, 1, xc_word_from(word, to));
    }
    if ((from & 2) && from < to) {
        xc_store(at + from, 2, xc_word_from(word, from));
        from += 2;
    }
    if ((to & 2) && from < to) {
        to -= 2;
        xc_store(at + to, 2, xc_word_from(word, to));
    }
    XC_UNROLLED
    for (uint32_t i = 0; i < XC_WORD; i += 4)
        if (from <= i && i < to)
            xc_store(at + i, 4, xc_word_from(word, i));
}

XC_DEVICE bool xc_move_is_empty(const xc_move *move)
{
    return move->from >= move->to;
}

/*
 * Aims at word `slot` of a row of `width` bytes. Returns the position of the word's first byte in
 * the row, which may be negative.
 */
XC_DEVICE int32_t xc_move_aim(xc_move *move, xc_spot row, uint32_t width, xc_manner manner,
                              uint32_t slot)
{
    const uint32_t lead = (uint32_t)row.at & (manner.align - 1U), start = slot * XC_WORD;
    const uint32_t end = lead + width < start + XC_WORD ? lead + width : start + XC_WORD;
    const int32_t position = (int32_t)(start - lead);
    move->dst = row;
    move->dst.at += (uint64_t)(int64_t)position;
    move->from = start < lead ? -position : 0;
    move->to = (int32_t)(end - start);

    /* A partly written sector must be read too, and memory does that far faster now than later. */
    const bool ragged_start = start <= lead && row.at % XC_SECTOR;
    const bool ragged_end = end == lead + width && (row.at + width) % XC_SECTOR;
    if (manner.prefetch && !xc_move_is_empty(move) && (ragged_start || ragged_end))
        xc_prefetch(move->dst.at + (uint64_t)move->from);
    return position;
}

/* Fetching a byte at a time, from `from` up to `to`: call this first, then push each. */
XC_DEVICE void xc_move_begin_bytes(xc_move *move)
{
    move->shift = (uint32_t)(XC_WORD - move->to);
}

/* `src` is the byte that corresponds to the word's first, whether or not that is written. */
XC_DEVICE void xc_move_fetch(xc_move *move, xc_spot src, xc_bounds bounds)
{
    const int32_t shift = (int32_t)(src.at & (XC_WORD - 1));
    const uint64_t low = src.at - (uint64_t)shift, high = low + XC_WORD;
    const bool needs_low = shift + move->from < XC_WORD;
    const bool needs_high = shift + move->to > XC_WORD;

    if ((needs_low ? low : high) >= bounds.start &&
        (needs_high ? high : low) + XC_WORD <= bounds.end) {
        move->shift = (uint32_t)shift;
        if (needs_low)
            move->low = xc_spot_load(src, low, XC_WORD);
        if (needs_high)
            move->high = xc_spot_load(src, high, XC_WORD);
        return;
    }
    xc_move_begin_bytes(move);
    XC_ROLLED
    for (int32_t i = move->from; i < move->to; i++)
        move->low = xc_word_push(move->low, xc_spot_load(src, src.at + (uint64_t)i, 1), 1);
}

XC_DEVICE void xc_move_put(const xc_move *move)
{
    if (xc_move_is_empty(move))
        return;
    const xc_word word = xc_word_shift(move->low, move->high, move->shift);
    const xc_spot dst = move->dst;
    const uint32_t from = (uint32_t)move->from, to = (uint32_t)move->to;

    if (to - from == XC_WORD) {
        xc_spot_store(dst, dst.at, XC_WORD, word);
    } else if (dst.row.shape) {
        XC_ROLLED
        for (uint32_t i = from; i < to; i++)
            xc_surface_store(dst.row, (uint32_t)dst.at + i, 1, xc_word_from(word, i));
    } else {
        xc_word_store_part(dst.at, word, from, to);
    }
}

#endif
