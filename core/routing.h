/*
 * The registry's insides.
 *
 * Copies read the registry with no lock, so nothing in it is freed or moved before the context
 * ends: lists only grow, and a reload publishes a whole new table. Strings, accounts and tables
 * are shared with their equals, so memory grows with distinct configurations, not with reloads.
 */
#ifndef XCOPY_CORE_ROUTING_H
#define XCOPY_CORE_ROUTING_H

#include "context.h"
#include "error.h"

#define XC_KIND_COUNT (XCOPY_KIND_ARRAY + 1)
#define XC_MAX_REASONS 16
#define XC_SCRATCH_MIN (UINT64_C(1) << 20)

/* A route, and the times that it was passed over. */
typedef struct xc_account {
    xc_route route;
    struct {
        const char *_Atomic reason;
        atomic_uint_fast64_t count;
    } skips[XC_MAX_REASONS];
    atomic_uint logged; /* a bit for each pair of kinds */
    xcopy_op op;
    const char *rule;
    struct xc_account *_Atomic next;
} xc_account;

typedef enum xc_measure {
    XC_RUN,
    XC_SRC_RUN,
    XC_DST_RUN,
    XC_BYTES,
    XC_COUNT,
    XC_ENTRIES,
    XC_PITCH,
    XC_ALIGN,
    XC_MEASURE_COUNT,
} xc_measure;

/* A row of the routing table. A `force` line and an operation's own list are rules too. */
typedef struct xc_rule {
    uint64_t classes; /* bit xc_class() for each operation and pair of kinds that it covers */
    uint64_t devices; /* bit `device - XCOPY_HOST`; 0 for any */
    const char *tags; /* a list; NULL for any */
    struct {
        uint64_t min, max;
    } bounds[XC_MEASURE_COUNT];

    xcopy_rule_info info;
    size_t candidate_count;
    xc_account *candidates[XC_OP_COUNT][XCOPY_MAX_BACKENDS];
} xc_rule;

static inline unsigned xc_class(unsigned op, unsigned src, unsigned dst)
{
    return (op * XC_KIND_COUNT + src) * XC_KIND_COUNT + dst;
}

typedef struct xc_table {
    struct xc_table *next; /* among those that have been in force */
    size_t count;
    xc_rule rules[]; /* the first that matches wins */
} xc_table;

typedef struct xc_registry {
    const xc_table *_Atomic table;
    xcopy_log_level log_level;
    xcopy_log_fn *log;
    void *log_user;

    atomic_size_t backend_count;
    xc_backend *backends[XCOPY_MAX_BACKENDS];
    struct xc_string *_Atomic strings;
    const char *_Atomic path;

    atomic_int reload_lock; /* of the rest */
    const char *text;       /* read after the file, or NULL */
    uint64_t ini_scratch;
    xc_table *tables;
} xc_registry;

/* A copy that lives as long as the registry, the same for equal texts. NULL without memory. */
const char *xc_intern(xc_registry *registry, const char *text);

/* A lock for rare work. It starts as zero, and a forked child takes it over from its parent. */
void xc_lock(atomic_int *lock);
void xc_unlock(atomic_int *lock);

void xc_log_init(xc_registry *registry, const xcopy_open_params *params);
void xc_log(const xc_registry *registry, xcopy_log_level level, const char *format, ...)
    XCOPY_PRINTF(3, 4);
void xc_host_log(const xcopy_host *host, xcopy_log_level level, const char *format, ...)
    XCOPY_PRINTF(3, 4);

/* A backend that is absent until xc_backend_admit(). `name` is interned. */
xcopy_status xc_backend_create(xcopy_context *ctx, const char *name, xc_backend **backend);
void xc_backend_destroy(xc_backend *backend);
void xc_backend_admit(xc_backend *backend);
xcopy_status xc_backend_probe(xc_backend *backend);
void xc_backends_stop(xcopy_context *ctx);

/* Whether an option of `user` names `backend`, itself or through other backends. */
bool xc_backend_uses(const xc_backend *user, const xc_backend *backend);

/* As xc_backend_declines(), but a start that fails and may yet succeed is an error. */
xcopy_status xc_backend_ask(xc_backend *backend, const xcopy_request *request,
                            const xcopy_lane *lane, const char **reason);

/* Finds or makes an account, under the reload lock. `rule` is interned. */
xcopy_status xc_account_open(xc_backend *backend, xcopy_op op, const char *rule,
                             xc_account **account);

/* Counts a skip. True if the account has not seen its reason before. */
bool xc_account_skip(xc_account *account, const char *reason);

/* What the caller listed: boxes, mappings, elements in all layers, or tiles. */
uint64_t xc_request_entries(const xcopy_request *request);

/* The first rule that matches, or NULL. */
const xc_rule *xc_rule_match(const xc_registry *registry, const xcopy_request *request,
                             uint64_t entries, const xcopy_lane *lane, const char *tag);

/* Reads the file `path` and then `text`, either of which may be NULL, and puts them in force. */
xcopy_status xc_config_load(xcopy_context *ctx, const char *path, const char *text);

#endif
