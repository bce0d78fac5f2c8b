#include "core/runtime/memory.h"

#include "base/arith.h"
#include "core/runtime/error.h"

static xcopy_status look_up(xc_locator *locator, const uint8_t *ptr, uint64_t bytes,
                            xcopy_place *place)
{
    const size_t slots = XC_COUNT_OF(locator->seen);
    const uintptr_t start = (uintptr_t)ptr;
    for (size_t i = 0; i < xc_min(locator->lookups, slots); i++) {
        const xcopy_extent *seen = &locator->seen[i];
        if (seen->start <= start && start + bytes <= seen->end) {
            *place = seen->place;
            return XCOPY_OK;
        }
    }

    const xcopy_context *ctx = locator->ctx;
    const xc_backend *transport = atomic_load_explicit(&ctx->transport, memory_order_acquire);
    xcopy_extent *found = &locator->seen[locator->lookups++ % slots];
    *found = (xcopy_extent){.place = XC_PAGEABLE};
    if (XC_SELDOM(transport))
        XC_TRY(transport->transport.lookup(transport->state, ptr, bytes, found));

    /* Memory that no provider knows is pageable. One with no driver knows none. */
    const bool attached = transport && found->place.flags & XCOPY_PLACE_ATTACHED;
    for (size_t i = attached ? 0 : ctx->provider_count; i-- > 0;) {
        xc_backend *provider = ctx->providers[i];
        if (provider->provides == 1u << XCOPY_KIND_HOST || provider->stage == XCOPY_BACKEND_FAILED)
            continue;
        xcopy_status status =
            provider->stage == XCOPY_BACKEND_STARTED ? XCOPY_OK : xc_backend_start(provider);
        if (status == XCOPY_ERR_UNAVAILABLE)
            continue;
        if (status == XCOPY_OK)
            status = provider->device.lookup(provider->state, ptr, bytes, found);
        if (status != XCOPY_OK) {
            found->end = 0;
            return status;
        }
        if (found->place.kind != XCOPY_KIND_HOST)
            break;
    }
    *place = found->place;
    return XCOPY_OK;
}

xcopy_status xc_locate(xc_locator *locator, const void *ptr, const xcopy_buffer *buffer,
                       uint64_t offset, uint64_t bytes, xc_located *located)
{
    if (!ptr == !buffer)
        return xc_fail(XCOPY_ERR_INVALID, ptr ? "both ptr and buffer are set" : "no memory is set");
    const void *base = buffer ? buffer->allocation.ptr : ptr;
    const uint64_t end = xc_add(offset, bytes);
    if (xc_add((uintptr_t)base, end) > XC_BYTES_MAX)
        return xc_fail(XCOPY_ERR_RANGE, "the offset, pitches and extents overflow an address");
    if (buffer && end > buffer->allocation.bytes)
        return xc_fail(XCOPY_ERR_RANGE, "reaches byte %" PRIu64 " of a buffer of %" PRIu64, end,
                       buffer->allocation.bytes);

    located->base = base;
    located->ptr = (uint8_t *)base + offset;
    if (!buffer || buffer->allocation.place.flags & (XCOPY_PLACE_UNBACKED | XCOPY_PLACE_ATTACHED))
        return look_up(locator, located->ptr, bytes, &located->place);
    located->place = buffer->allocation.place;
    return XCOPY_OK;
}

xcopy_status xc_locate_around(xc_locator *locator, const void *ptr, const xcopy_buffer *buffer,
                              uint64_t offset, uint64_t below, uint64_t bytes, xc_located *located)
{
    const uint64_t under = below > offset ? below - offset : 0;
    if (under && buffer && !ptr)
        return xc_fail(XCOPY_ERR_RANGE, "starts %" PRIu64 " bytes before its buffer", under);
    if (ptr && under >= (uintptr_t)ptr)
        return xc_fail(XCOPY_ERR_RANGE, "the offset, pitches and extents overflow an address");
    XC_TRY(xc_locate(locator, ptr ? (const uint8_t *)ptr - under : NULL, buffer,
                     offset + under - below, bytes, located));
    located->base = (const uint8_t *)located->base + under;
    located->ptr += below;
    return XCOPY_OK;
}

xcopy_status xc_place_join(xcopy_place *place, const xcopy_place *other)
{
    uint32_t flags = place->flags | other->flags;
    if ((place->flags ^ other->flags) & XCOPY_PLACE_MANAGED)
        flags |= XCOPY_PLACE_SOME_UNMANAGED;
    if (xc_place_same(place, other)) {
        place->flags = flags;
        return XCOPY_OK;
    }
    /* Pinned memory can be treated as pageable, by all but the driver. */
    if (xc_kind_has(place->kind, XC_TRAIT_CPU) && xc_kind_has(other->kind, XC_TRAIT_CPU)) {
        *place = (xcopy_place){XCOPY_KIND_HOST, XCOPY_HOST, flags | XCOPY_PLACE_SEAM};
        return XCOPY_OK;
    }
    /* VMM and stream-ordered memory has no context, and goes with any on its device. */
    if (place->kind == other->kind && place->device == other->device &&
        (!place->context || !other->context)) {
        place->context = place->context ? place->context : other->context;
        place->flags = flags | XCOPY_PLACE_SOME_UNOWNED;
        return XCOPY_OK;
    }
    return xc_fail(XCOPY_ERR_INVALID,
                   "is %s memory (device %d, context %p), unlike the %s memory (device %d, "
                   "context %p) that goes with it",
                   xcopy_kind_name(other->kind), other->device, other->context,
                   xcopy_kind_name(place->kind), place->device, place->context);
}
