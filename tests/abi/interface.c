/* Compiles only if today's headers keep every line of the release's record that KEPT names. */
#include <stddef.h>

#define SAME_TYPE(a, ...) __builtin_types_compatible_p(__typeof__(a), __typeof__(__VA_ARGS__))

#define FIXED(name, bytes) _Static_assert(sizeof(struct name) == (bytes), #name " changed size");
#define GROWING(name, bytes) _Static_assert(sizeof(struct name) >= (bytes), #name " shrank");
#define FIELD(name, path, offset, ...)                                                             \
    _Static_assert(offsetof(struct name, path) == (offset), #name "." #path " moved");             \
    _Static_assert(SAME_TYPE(((struct name *)0)->path, __VA_ARGS__),                               \
                   #name "." #path " changed type");
#define VALUE(name, value) _Static_assert((unsigned long long)(name) == (value), #name " changed");
#define AT_LEAST(name, value) _Static_assert((name) >= (value), #name " fell");
#define FUNCTION(name, ...) _Static_assert(SAME_TYPE(name, __VA_ARGS__), #name " changed type");

#ifdef KEPT
#include KEPT
#endif
