#include "core/gate.h"

#include "core/runtime/error.h"

/* Cutting views up costs little if they have so few runs, or give such long runs and pieces. */
#define FEW_RUNS 16
#define LONG_RUN 256
#define LARGE_PIECE (256 << 10)

const char xc_only_as_last_resort[] =
    "it lacks views or patches, and would get this in many pieces";

static bool has_form(const xc_backend *backend, const xcopy_request *request)
{
    return !(request->flags & (XC_FORMS | XC_ELEMENT_FORMS) & ~backend->ops[request->op].forms);
}

static bool has_kinds(const xc_backend *backend, const xcopy_request *request)
{
    const uint64_t kinds = backend->descriptor.kinds;
    if (!(XC_ALL_KINDS & ~kinds))
        return true;
    xcopy_place *places[XC_MAX_PLACES];
    const size_t count = xc_request_places(request, places);
    for (size_t i = 0; i < count; i++) {
        if (!(kinds >> places[i]->kind & 1))
            return false;
    }
    return true;
}

static const char *ask(const xc_backend *backend, const xcopy_request *request,
                       const xcopy_lane *lane)
{
    if (!has_kinds(backend, request))
        return "it does not take this kind of memory";
    return backend->ops[request->op].supports(backend->state, request, lane);
}

typedef struct asking {
    const xc_backend *backend;
    const xcopy_lane *lane;
    const char *reason;
} asking;

static xcopy_status ask_part(void *arg, const xcopy_request *part)
{
    asking *a = arg;
    a->reason = ask(a->backend, part, a->lane);
    return a->reason ? XCOPY_ERR_NO_ROUTE : XCOPY_OK;
}

/* A fill's pieces would be pageable, so the caller would wait. Patches are to be one launch. */
static bool is_cheap_to_lower(const xcopy_request *request, uint64_t pieces)
{
    return !(request->flags & (XCOPY_FORM_FILL | XCOPY_FORM_PATCHES)) &&
           (request->count <= xc_max(xc_ops[request->op]->spacing(request).entries, FEW_RUNS) ||
            (request->run >= LONG_RUN && request->bytes / pieces >= LARGE_PIECE));
}

/* Every part is asked about before any runs, so that a refusal writes nothing. */
XC_SIDE_PATH static xcopy_status ask_lowered(const xc_backend *backend,
                                             const xcopy_request *request, const xcopy_lane *lane,
                                             bool last_resort, const char **reason)
{
    const xc_operation *operation = xc_ops[request->op];
    const uint64_t pieces = operation->pieces(request);
    asking a = {backend, lane};
    xcopy_status status = XCOPY_OK;
    if (!pieces && xc_has_views(request))
        a.reason = "it lacks views, and these cannot be cut up before their lists are read";
    else if (!last_resort && !is_cheap_to_lower(request, pieces))
        a.reason = xc_only_as_last_resort;
    else
        status = pieces ? operation->lower(request, ask_part, &a) : XCOPY_ERR_NO_ROUTE;
    if (status == XCOPY_ERR_NO_ROUTE && !a.reason)
        a.reason = "it takes only plain tiles";
    *reason = a.reason || status == XCOPY_OK ? a.reason : "there is no memory to cut the view up";
    return a.reason ? XCOPY_OK : status;
}

xcopy_status xc_gate_ask(xc_backend *backend, const xcopy_request *request, const xcopy_lane *lane,
                         bool last_resort, const char **reason)
{
    const xcopy_backend_state stage = atomic_load_explicit(&backend->stage, memory_order_acquire);
    if (stage != XCOPY_BACKEND_STARTED &&
        (stage == XCOPY_BACKEND_ABSENT || backend->ops[request->op].supports)) {
        XC_TRY(xc_backend_try_start(backend, reason));
        if (*reason)
            return XCOPY_OK;
    }
    if (!backend->ops[request->op].supports)
        *reason = "it does not have this operation";
    else if (has_form(backend, request))
        *reason = ask(backend, request, lane);
    else if (request->flags & XCOPY_FORM_CONVERT)
        *reason = "it does not convert";
    else
        return ask_lowered(backend, request, lane, last_resort, reason);
    return XCOPY_OK;
}

const char *xc_gate_declines(xc_backend *backend, const xcopy_request *request,
                             const xcopy_lane *lane)
{
    const char *reason;
    xc_gate_ask(backend, request, lane, true, &reason);
    return reason;
}

typedef struct running {
    const xc_backend *backend;
    xc_lane *lane;
} running;

/* A backend's bounce memory is its own until its `run` returns. */
static xcopy_status run_part(void *arg, const xcopy_request *part)
{
    const running *r = arg;
    const bool held = r->lane->holds_bounce;
    const xcopy_status status =
        r->backend->ops[part->op].run(r->backend->state, part, &r->lane->visit.lane);
    r->lane->holds_bounce = held;
    return status;
}

xcopy_status xc_gate_run(const xc_backend *backend, const xcopy_request *request, xc_lane *lane)
{
    running r = {backend, lane};
    return has_form(backend, request) ? run_part(&r, request)
                                      : xc_ops[request->op]->lower(request, run_part, &r);
}

xcopy_status xc_gate_prepare(const xc_backend *backend, xcopy_request *request, xc_lane *lane)
{
    const xcopy_op_table *table = &backend->ops[request->op];
    if (!table->prepare || !has_form(backend, request))
        return XCOPY_OK;
    const void *prepared = NULL;
    const xcopy_status status =
        table->prepare(backend->state, request, &lane->visit.lane, &prepared);
    if (status == XCOPY_OK)
        request->prepared = prepared;
    else if (status != XCOPY_ERR_UNAVAILABLE) /* a run can do without */
        return xc_prefix(status, "%s: ", backend->name);
    return XCOPY_OK;
}
