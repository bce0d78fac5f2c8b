#include "ucx/library.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <ifaddrs.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define LEAST_MINOR 13
#define PREFIXED_MINOR 17 /* from this release on, a transport's keys have its name in front */

struct xc_ucp xc_ucp;

static char load_failure[256];
static bool inherited;

static void note_fork(void)
{
    inherited = true;
}

/* UCX takes these over as it loads, to print backtraces. They are the application's. */
static void *open_keeping_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
    struct sigaction actions[XC_COUNT_OF(numbers)];
    for (size_t i = 0; i < XC_COUNT_OF(numbers); i++)
        sigaction(numbers[i], NULL, &actions[i]);
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    for (size_t i = 0; i < XC_COUNT_OF(numbers); i++)
        sigaction(numbers[i], &actions[i], NULL);
    return library;
}

static bool is_before(unsigned wanted_minor)
{
    unsigned major, minor, patch;
    xc_ucp.get_version(&major, &minor, &patch);
    return major == 1 && minor < wanted_minor;
}

static void load(void)
{
    void *library = open_keeping_signals();
#define FIND_UCP(name) &&(xc_ucp.name = dlsym(library, "ucp_" #name))
#define FIND_UCS(name) &&(xc_ucp.name = dlsym(library, "ucs_" #name))
    if (!(library XC_UCP_CALLS(FIND_UCP) XC_UCS_CALLS(FIND_UCS))) {
        snprintf(load_failure, sizeof load_failure, "%s", dlerror());
        return;
    }
    if (is_before(LEAST_MINOR))
        snprintf(load_failure, sizeof load_failure, "this one is older");
}

xcopy_status xc_library_load(const xc_ucx *ucx)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure)
        return xc_ucx_fail(ucx, XCOPY_ERR_UNAVAILABLE,
                           "remote memory needs UCX 1.%d or later (Debian's libucx0): %s",
                           LEAST_MINOR, load_failure);
    return xc_library_check(ucx);
}

bool xc_library_is_inherited(void)
{
    return inherited;
}

xcopy_status xc_library_check(const xc_ucx *ucx)
{
    return inherited ? xc_ucx_fail(ucx, XCOPY_ERR_FORKED,
                                   "the process was forked after its parent had published or "
                                   "attached, which UCX does not survive: fork earlier, or spawn")
                     : XCOPY_OK;
}

xcopy_status xc_ucp_check(const xc_ucx *ucx, ucs_status_t status, const char *doing)
{
    if (status == UCS_OK)
        return XCOPY_OK;
    return xc_ucx_fail(ucx, status == UCS_ERR_NO_MEMORY ? XCOPY_ERR_NO_MEMORY : XCOPY_ERR_DRIVER,
                       "UCX failed %s: %s", doing, xc_ucp.status_string(status));
}

/* The wrong form of a key may be accepted, and then ignored. */
static ucs_status_t set_tcp(ucp_config_t *config, const char *key, const char *value)
{
    return xc_ucp.config_modify(config, is_before(PREFIXED_MINOR) ? key + strlen("TCP_") : key,
                                value);
}

static bool names_an_adapter(const xc_ucx_options *o)
{
    return strchr(o->devices, ':');
}

static xcopy_status configure(const xc_ucx *ucx, ucp_config_t *config)
{
    const xc_ucx_options *o = &ucx->options;
    char segment[16];
    snprintf(segment, sizeof segment, "%d", XC_BODY_EAGER + 4096);
    const char *const tcp[][2] = {
        {"TCP_TX_SEG_SIZE", segment}, /* so that a chunk is unpacked where it arrives */
        {"TCP_RX_SEG_SIZE", segment},
        {"TCP_CONN_NB", "y"},      /* so that a silent machine holds up no other */
        {"TCP_PUT_ENABLE", "n"},   /* a put could land after its transfer had been given up */
        {"TCP_CM_REUSEADDR", "y"}, /* so that an owner can restart on its `port` */
    };
    XC_TRY(xc_ucp_check(
        ucx, xc_ucp.config_modify(config, "NET_DEVICES", *o->devices ? o->devices : o->interface),
        "to take `devices`"));
    XC_TRY(xc_ucp_check(ucx, xc_ucp.config_modify(config, "TLS", o->transports),
                        "to take `transports`"));
    XC_TRY(xc_ucp_check(ucx, xc_ucp.config_modify(config, "SOCKADDR_TLS_PRIORITY", "tcp"),
                        "to connect by TCP"));
    for (size_t i = 0; i < XC_COUNT_OF(tcp); i++)
        XC_TRY(xc_ucp_check(ucx, set_tcp(config, tcp[i][0], tcp[i][1]), "to set TCP up"));

    /* TCP completes a zero-copy send twice if its peer dies just then, which can abort. */
    return names_an_adapter(o)
               ? XCOPY_OK
               : xc_ucp_check(ucx, xc_ucp.config_modify(config, "ZCOPY_THRESH", "inf"),
                              "to set TCP up");
}

/* Over TCP, UCX would copy GPU memory segment by segment, and packing is faster. */
static bool wants_gpu_direct(const xc_ucx *ucx)
{
    const xc_ucx_options *o = &ucx->options;
    ucp_context_attr_t found = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return (o->gpu_direct == XC_GPU_DIRECT_YES ||
            (o->gpu_direct == XC_GPU_DIRECT_AUTO && names_an_adapter(o))) &&
           xc_ucp.context_query(ucx->network, &found) == UCS_OK &&
           found.memory_types >> UCS_MEMORY_TYPE_CUDA & 1;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

xcopy_status xc_network_open(xc_ucx *ucx)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (ucx->network)
        return XCOPY_OK;
    ucp_config_t *config;
    XC_TRY(xc_network_address(ucx, &(xc_whereabouts){0}));
    XC_TRY(xc_library_load(ucx));
    pthread_once(&once, watch_forks);
    XC_TRY(xc_ucp_check(ucx, xc_ucp.config_read(NULL, NULL, &config), "to read its settings"));
    const ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
        .mt_workers_shared = 1,
    };
    xcopy_status status = configure(ucx, config);
    if (status == XCOPY_OK)
        status = xc_ucp_check(
            ucx, xc_ucp.init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config, &ucx->network),
            "to start on the `devices` and `transports` of plugins.ini");
    xc_ucp.config_release(config);
    ucx->gpu_direct = status == XCOPY_OK && wants_gpu_direct(ucx);
    return status;
}

xcopy_status xc_network_address(const xc_ucx *ucx, xc_whereabouts *here)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return xc_ucx_fail(ucx, XCOPY_ERR_DRIVER, "getifaddrs failed: %s", strerror(errno));
    *here = (xc_whereabouts){.port = (uint32_t)ucx->options.port};
    for (const struct ifaddrs *it = all; it && here->family != 4; it = it->ifa_next) {
        if (!it->ifa_addr || strcmp(it->ifa_name, ucx->options.interface) != 0)
            continue;
        const struct in6_addr *six = &((const struct sockaddr_in6 *)it->ifa_addr)->sin6_addr;
        if (it->ifa_addr->sa_family == AF_INET) {
            here->family = 4;
            memcpy(here->address, &((const struct sockaddr_in *)it->ifa_addr)->sin_addr, 4);
        } else if (it->ifa_addr->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(six)) {
            here->family = 6;
            memcpy(here->address, six, sizeof *six);
        }
    }
    freeifaddrs(all);
    if (!here->family)
        return xc_ucx_fail(ucx, XCOPY_ERR_CONFIG,
                           "`interface` of backend %s is %s, which has no IP address here",
                           ucx->host->name, ucx->options.interface);
    return XCOPY_OK;
}

bool xc_is_loopback(const xc_whereabouts *where)
{
    return where->family == 4 ? where->address[0] == IN_LOOPBACKNET
                              : memcmp(where->address, &in6addr_loopback, 16) == 0;
}

socklen_t xc_socket_address(const xc_whereabouts *where, struct sockaddr_storage *address)
{
    struct sockaddr_in four = {AF_INET, htons((uint16_t)where->port)};
    struct sockaddr_in6 six = {AF_INET6, four.sin_port};
    memcpy(&four.sin_addr, where->address, sizeof four.sin_addr);
    memcpy(&six.sin6_addr, where->address, sizeof six.sin6_addr);
    const socklen_t length = where->family == 4 ? sizeof four : sizeof six;
    memcpy(address, where->family == 4 ? (void *)&four : (void *)&six, length);
    return length;
}
