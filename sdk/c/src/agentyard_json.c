// Just enough JSON to build a request and pick values out of an answer. It does not validate: malformed text gives
// NULL or a wrong value, but is never read past its end.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agentyard.h"

static const char *skip_space(const char *at) { return at + strspn(at, " \t\r\n"); }

static const char *skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++)
        if (*at == '\\' && at[1]) at++;
    return *at ? at + 1 : at;
}

static const char *skip_value(const char *at) {
    if (*at == '"') return skip_string(at);
    if (*at != '{' && *at != '[') return at + strcspn(at, ",]} \t\r\n");
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (depth && *at);
    return at;
}

// Where the member or element that `step` names starts, in the object or array at `at`; or NULL.
static const char *child(const char *at, const char *step, size_t len) {
    bool object = *at == '{';
    if (!object && (*at != '[' || !len || strspn(step, "0123456789") != len)) return NULL;
    for (unsigned long before = object ? 0 : strtoul(step, NULL, 10);; before--) {
        at = skip_space(at + 1);
        bool found = !before;
        if (object) {
            if (*at != '"') return NULL;
            const char *end = skip_string(at);
            found = (size_t)(end - at) == len + 2 && !memcmp(at + 1, step, len);
            at = skip_space(end);
            if (*at != ':') return NULL;
            at = skip_space(at + 1);
        }
        if (found) return at;
        at = skip_space(skip_value(at));
        if (*at != ',') return NULL;
    }
}

char *ay_json(const char *json, const char *path) {
    const char *at = json ? skip_space(json) : NULL;
    while (at && *path) {
        size_t len = strcspn(path, ".");
        at = child(at, path, len);
        path += len + (path[len] == '.');
    }
    int len = at ? (int)(skip_value(at) - at) : 0;
    return len ? ay_format("%.*s", len, at) : NULL;
}

// Reads one \uXXXX at `*at`, and moves past it.
static bool read_unit(const char **at, unsigned *unit) {
    if (strncmp(*at, "\\u", 2)) return false;
    char digits[5] = {0};
    strncpy(digits, *at + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) return false;
    *unit = (unsigned)strtoul(digits, NULL, 16);
    *at += 6;
    return true;
}

static char *write_utf8(char *to, unsigned code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)((more ? 0xFF80 >> more : 0) | code >> 6 * more);
    while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return to;
}

char *ay_json_text(const char *json, const char *path) {
    char *text = ay_json(json, path), *to = text;
    if (!text || *text != '"') {
        free(text);
        return NULL;
    }
    // In place, as no escape is shorter than what it stands for.
    for (const char *at = text + 1; *at && *at != '"';) {
        unsigned code, low;
        if (read_unit(&at, &code)) {
            const char *after = at;
            if (code >> 10 == 0x36 && read_unit(&after, &low) && low >> 10 == 0x37) {
                code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
                at = after;
            }
            to = write_utf8(to, code >> 11 == 0x1B ? '?' : code); // Half of a surrogate pair is no character.
        } else if (*at == '\\' && at[1]) {
            static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
            const char *letter = strchr(letters, at[1]);
            *to++ = letter ? controls[letter - letters] : at[1];
            at += 2;
        } else {
            *to++ = *at++;
        }
    }
    *to = '\0';
    return text;
}

static bool needs_escape(char byte) { return (unsigned char)byte < 0x20 || byte == '"' || byte == '\\'; }

char *ay_json_quote(const char *text) {
    int len = 2;
    for (const char *at = text; *at; at++) len += needs_escape(*at) ? 6 : 1;
    char *json = ay_format("%*s", len, ""), *to = json;
    *to++ = '"';
    for (; *text; text++) {
        if (needs_escape(*text)) to += sprintf(to, "\\u%04x", *text);
        else *to++ = *text;
    }
    *to = '"';
    return json;
}
