/* Part of device.cuh: the direct engine, where a team of threads moves a descriptor's bytes. */
#ifndef XCOPY_DEVICE_DIRECT_CUH
#define XCOPY_DEVICE_DIRECT_CUH

#include <xcopy/device/team.cuh>

/*
 * Visits a grid of words with neighbouring threads on neighbouring words, four loads in flight for
 * each, and no division in the loop. `load(row, column, word)` reads one word and returns where it
 * goes, or 0 to skip it.
 */
template <typename Word, typename Load>
XCOPY_DEVICE void xcopy_direct_walk(xcopy_team team, xcopy_u64 rows, xcopy_u64 columns, Load load)
{
    constexpr int depth = 4;
    xcopy_u64 row = 0, column = team.rank;
    unsigned down = 0, across = team.size;
    if (columns <= team.size) {
        row = team.rank / (unsigned)columns;
        column = team.rank % (unsigned)columns;
        down = team.size / (unsigned)columns;
        across = team.size % (unsigned)columns;
    }
#pragma unroll 1
    while (row < rows) {
        Word words[depth];
        xcopy_u64 targets[depth];
#pragma unroll
        for (int i = 0; i < depth; i++) {
            targets[i] = row < rows ? load(row, column, words[i]) : 0;
            row += down;
            column += across;
            if (column >= columns) {
                column -= columns;
                row++;
            }
        }
#pragma unroll
        for (int i = 0; i < depth; i++)
            if (targets[i])
                *(Word *)targets[i] = words[i];
    }
}

/* For one aligned row. A warp has 4 KiB in flight, which takes one trip over PCIe and not two. */
XCOPY_DEVICE void xcopy_direct_flat(xcopy_team team, uint4 *dst, const uint4 *src, xcopy_u64 count)
{
    constexpr unsigned depth = 8;
#pragma unroll 1
    for (xcopy_u64 first = team.rank; first < count; first += depth * team.size) {
        const unsigned left = min(count - first, (xcopy_u64)depth * team.size);
        uint4 words[depth];
#pragma unroll
        for (unsigned i = 0; i < depth; i++)
            if (i * team.size < left)
                words[i] = (src + first)[i * team.size];
#pragma unroll
        for (unsigned i = 0; i < depth; i++)
            if (i * team.size < left)
                (dst + first)[i * team.size] = words[i];
    }
}

/* For addresses, pitches and a width that are all multiples of the word. */
template <typename Word>
XCOPY_DEVICE void xcopy_direct_aligned(xcopy_team team, const xcopy_descriptor &copy)
{
    const auto load = [&](xcopy_u64 row, xcopy_u64 column, Word &word) {
        word = ((const Word *)(copy.src + row * copy.src_pitch))[column];
        return copy.dst + row * copy.dst_pitch + column * sizeof(Word);
    };
    xcopy_direct_walk<Word>(team, copy.rows, copy.width / sizeof(Word), load);
}

/*
 * For wide rows at any alignment: each aligned store takes its bytes from two aligned loads. Up to
 * 15 bytes are left at either end, since loading them this way would read outside the row.
 */
XCOPY_DEVICE void xcopy_direct_shifted(xcopy_team team, const xcopy_descriptor &copy)
{
    const auto load = [&](xcopy_u64 row, xcopy_u64 column, xcopy_u64 &word) -> xcopy_u64 {
        const xcopy_u64 dst = copy.dst + row * copy.dst_pitch;
        const xcopy_u64 at = 8 + (0 - dst) % 8 + column * 8;
        if (at + 16 > copy.width)
            return 0;
        const xcopy_u64 src = copy.src + row * copy.src_pitch + at;
        const xcopy_u64 *pair = (const xcopy_u64 *)(src - src % 8);
        const unsigned shift = src % 8 * 8;
        word = pair[0] >> shift | pair[1] << 1 << (63 - shift);
        return dst + at;
    };
    xcopy_direct_walk<xcopy_u64>(team, copy.rows, copy.width / 8 - 2, load);
}

/* Byte by byte: all of each row, or with `ends`, its first and last 16 bytes. */
XCOPY_DEVICE void xcopy_direct_bytes(xcopy_team team, const xcopy_descriptor &copy, bool ends)
{
    const xcopy_u64 columns = ends ? 32 : copy.width;
    const auto load = [&](xcopy_u64 row, xcopy_u64 column, unsigned char &byte) {
        const xcopy_u64 at = column < 16 ? column : column + copy.width - columns;
        byte = *(const unsigned char *)(copy.src + row * copy.src_pitch + at);
        return copy.dst + row * copy.dst_pitch + at;
    };
    xcopy_direct_walk<unsigned char>(team, copy.rows, columns, load);
}

XCOPY_DEVICE void xcopy_direct_rows(xcopy_team team, const xcopy_descriptor &copy)
{
    const xcopy_u64 bits = copy.src | copy.dst | copy.width | copy.src_pitch | copy.dst_pitch;
    const bool wide = copy.width >= 64;
    if (bits % 16 == 0) {
        xcopy_direct_aligned<uint4>(team, copy);
    } else if (bits % 4 == 0) {
        xcopy_direct_aligned<unsigned>(team, copy);
    } else {
        if (wide)
            xcopy_direct_shifted(team, copy);
        xcopy_direct_bytes(team, copy, wide);
    }
}

/* Runs a descriptor that is not empty. It touches no byte outside the descriptor's rows. */
XCOPY_DEVICE void xcopy_direct_move(xcopy_team team, const xcopy_descriptor &copy)
{
    if (copy.rows == 1 && (copy.src | copy.dst | copy.width) % 16 == 0)
        xcopy_direct_flat(team, (uint4 *)copy.dst, (const uint4 *)copy.src, copy.width / 16);
    else
        xcopy_direct_rows(team, copy);
}

/*
 * For threads that each have a descriptor. Alone, their accesses would not coalesce, so the lanes
 * that arrive together take on each other's larger copies in turn.
 */
XCOPY_DEVICE void xcopy_direct_share(const xcopy_descriptor &own)
{
    const unsigned lanes = __activemask();
    const bool large = own.width * own.rows > 64;
    unsigned turns = __ballot_sync(lanes, large);
    __syncwarp(lanes);
    for (bool last = false; !last; turns &= turns - 1) {
        last = !turns; /* the last turn is for every small copy at once */
        const int owner = last ? xcopy_warp_lane() : __ffs(turns) - 1;
        const auto from_owner = [&](xcopy_u64 field) { return __shfl_sync(lanes, field, owner); };
        const xcopy_descriptor copy = {from_owner(own.src),       from_owner(own.dst),
                                       from_owner(own.width),     from_owner(own.rows),
                                       from_owner(own.src_pitch), from_owner(own.dst_pitch)};
        if (!last || !large)
            xcopy_direct_move(last ? xcopy_team{0, 1} : xcopy_team_of_lanes(lanes), copy);
    }
    __syncwarp(lanes);
}

#endif
