#include <inttypes.h>
#include <math.h>

#include "cli.h"

/* The length of the well-formed UTF-8 sequence at `s`, or 0. Paths can hold any bytes. */
static int sequence_length(const unsigned char *s)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*s < 0x80)
        return 1;
    const int length = __builtin_clz(~((uint32_t)*s << 24));
    if (length < 2 || length > 4)
        return 0;
    uint32_t code = *s & 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (s[i] & 0x3f);
    }
    const bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

static void put_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *s = (const unsigned char *)text; *s;) {
        const int length = sequence_length(s);
        if (!length)
            fputs("\\ufffd", out);
        else if (*s == '"' || *s == '\\')
            fprintf(out, "\\%c", *s);
        else if (*s == '\n')
            fputs("\\n", out);
        else if (*s < ' ')
            fprintf(out, "\\u%04x", *s);
        else
            fwrite(s, 1, (size_t)length, out);
        s += length ? length : 1;
    }
    fputc('"', out);
}

static void new_line(const cli_json *json)
{
    fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
}

static void start_member(cli_json *json, const char *key)
{
    if (json->filled)
        fputc(',', json->out);
    if (json->depth)
        new_line(json);
    if (key) {
        put_string(json->out, key);
        fputs(": ", json->out);
    }
    json->filled = true;
}

static void open_level(cli_json *json, const char *key, bool array)
{
    start_member(json, key);
    fputc(array ? '[' : '{', json->out);
    json->arrays = json->arrays << 1 | array;
    json->depth++;
    json->filled = false;
}

void cli_json_object(cli_json *json, const char *key)
{
    open_level(json, key, false);
}

void cli_json_array(cli_json *json, const char *key)
{
    open_level(json, key, true);
}

void cli_json_end(cli_json *json)
{
    json->depth--;
    if (json->filled)
        new_line(json);
    fputc(json->arrays & 1 ? ']' : '}', json->out);
    json->arrays >>= 1;
    json->filled = true;
    if (!json->depth)
        fputc('\n', json->out);
}

void cli_json_text(cli_json *json, const char *key, const char *text)
{
    start_member(json, key);
    if (text)
        put_string(json->out, text);
    else
        fputs("null", json->out);
}

void cli_json_count(cli_json *json, const char *key, uint64_t count)
{
    start_member(json, key);
    fprintf(json->out, "%" PRIu64, count);
}

void cli_json_number(cli_json *json, const char *key, double number)
{
    start_member(json, key);
    if (isfinite(number))
        fprintf(json->out, "%.7g", number);
    else
        fputs("null", json->out);
}

void cli_json_bool(cli_json *json, const char *key, bool value)
{
    start_member(json, key);
    fputs(value ? "true" : "false", json->out);
}
