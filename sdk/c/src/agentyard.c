#define _GNU_SOURCE // For vasprintf.
#include "agentyard.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Memory and strings

static void *allocated(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

static void *resize(void *memory, size_t size) { return allocated(realloc(memory, size ? size : 1)); }

static void append(ay_bytes *bytes, const void *more, size_t len) {
    bytes->ptr = resize(bytes->ptr, bytes->len + len + 1);
    if (len) memcpy(bytes->ptr + bytes->len, more, len);
    bytes->len += len;
    bytes->ptr[bytes->len] = '\0';
}

static ay_bytes copy(const void *content, size_t len) {
    ay_bytes bytes = {0};
    append(&bytes, content, len);
    return bytes;
}

static char *format_list(const char *format, va_list arguments) {
    char *text;
    return allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *ay_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

// The length of the UTF-8 character at `at`, or 0 if there is none.
static size_t character_length(const uint8_t *at) {
    if (*at < 0x80) return 1;
    if (*at < 0xC2 || *at > 0xF4) return 0;
    // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
    uint8_t low = *at == 0xE0 ? 0xA0 : *at == 0xF0 ? 0x90 : 0x80;
    uint8_t high = *at == 0xED ? 0x9F : *at == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < low || at[1] > high) return 0;
    size_t len = *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    for (size_t i = 2; i < len; i++)
        if ((at[i] & 0xC0) != 0x80) return 0;
    return len;
}

// Copies and repairs, as handing the host a string that is not UTF-8 traps.
static bindings_string_t to_host(const char *text) {
    bindings_string_t string;
    bindings_string_dup(&string, text);
    for (size_t i = 0; i < string.len;) {
        size_t len = character_length((const uint8_t *)text + i);
        if (!len) string.ptr[i] = '?';
        i += len ? len : 1;
    }
    return string;
}

static bindings_option_string_t optional(const char *text) {
    return text ? (bindings_option_string_t){true, to_host(text)} : (bindings_option_string_t){0};
}

// Frees the host's string, which has no NUL.
static char *from_host(bindings_string_t string) {
    char *text = copy(string.ptr, string.len).ptr;
    bindings_string_free(&string);
    return text;
}

static ay_error *error_from_host(agentyard_agent_model_error_t cause) {
    ay_error *error = resize(NULL, sizeof *error);
    *error = (ay_error){from_host(cause.code), from_host(cause.message)};
    return error;
}

// Where the value of a top-level key starts in an object from the host, which is valid JSON; or NULL.
static const char *json_member(const char *json, const char *key) {
    static const char space[] = " \t\r\n";
    int depth = 0;
    for (const char *at = json; *at; at++) {
        depth += (*at == '{') - (*at == '}');
        if (*at != '"') continue;
        const char *name = ++at;
        while (*at != '"') at += *at == '\\' ? 2 : 1;
        const char *next = at + 1 + strspn(at + 1, space);
        size_t len = (size_t)(at - name);
        if (depth == 1 && *next == ':' && len == strlen(key) && !memcmp(name, key, len))
            return next + 1 + strspn(next + 1, space);
    }
    return NULL;
}

// Exports

void exports_agentyard_agent_handler_describe(bindings_string_t *card) { *card = to_host(agent_describe()); }

void exports_agentyard_agent_handler_handle(ay_message *message, ay_outcome *outcome) {
    *outcome = agent_handle(message);
}

// Replaces the generated clean-up, which would free the outcome though it may share memory or hold literals.
// The instance is discarded next, and all its memory with it.
__attribute__((export_name("cabi_post_agentyard:agent/handler@0.1.0#handle"))) void
__wasm_export_exports_agentyard_agent_handler_handle_post_return(uint8_t *outcome) {
    (void)outcome;
}

// The bindings expect this from an object file that holds the WIT. The build embeds the WIT after linking instead.
void __component_type_object_force_link_bindings(void) {}

// Messages and parts

static bool from_user(const ay_part *part) {
    if (!part->metadata.is_some) return false;
    char *metadata = copy(part->metadata.val.ptr, part->metadata.val.len).ptr;
    const char *value = json_member(metadata, "is_user_input");
    bool marked = value && *value == 't';
    free(metadata);
    return marked;
}

char *ay_message_text(const ay_message *message) {
    bool marked = false, first = true;
    for (size_t i = 0; i < message->parts.len; i++) marked |= from_user(&message->parts.ptr[i]);
    ay_bytes text = copy("", 0);
    for (size_t i = 0; i < message->parts.len; i++) {
        const ay_part *part = &message->parts.ptr[i];
        if (part->content.tag != AGENTYARD_AGENT_MODEL_CONTENT_TEXT || (marked && !from_user(part))) continue;
        if (!first) append(&text, "\n", 1);
        append(&text, part->content.val.text.ptr, part->content.val.text.len);
        first = false;
    }
    return text.ptr;
}

ay_part ay_text(const char *text) {
    return (ay_part){.content = {AGENTYARD_AGENT_MODEL_CONTENT_TEXT, {.text = to_host(text)}}};
}

ay_part ay_data(const char *json) {
    return (ay_part){.content = {AGENTYARD_AGENT_MODEL_CONTENT_DATA, {.data = to_host(json)}}};
}

ay_part ay_link(const char *url) {
    return (ay_part){.content = {AGENTYARD_AGENT_MODEL_CONTENT_URL, {.url = to_host(url)}}};
}

ay_part ay_file(const void *content, size_t len, const char *name, const char *media_type) {
    return (ay_part){
        .content = {AGENTYARD_AGENT_MODEL_CONTENT_RAW, {.raw = {(uint8_t *)copy(content, len).ptr, len}}},
        .filename = optional(name),
        .media_type = optional(media_type),
    };
}

void ay_part_free(ay_part *part) { agentyard_agent_model_part_free(part); }

// Outcomes

static agentyard_agent_model_list_part_t part_list(const ay_part *parts, size_t count) {
    return (agentyard_agent_model_list_part_t){(ay_part *)copy(parts, count * sizeof *parts).ptr, count};
}

static ay_outcome end(agentyard_agent_model_ending_t ending, const char *text) {
    if (!text || !*text) return (ay_outcome){.ending = ending};
    ay_part part = ay_text(text);
    return (ay_outcome){.ending = ending, .message = part_list(&part, 1)};
}

ay_outcome ay_completed(const char *text) { return end(AGENTYARD_AGENT_MODEL_ENDING_COMPLETED, text); }
ay_outcome ay_reply(const char *text) { return end(AGENTYARD_AGENT_MODEL_ENDING_REPLY, text); }
ay_outcome ay_input_required(const char *text) { return end(AGENTYARD_AGENT_MODEL_ENDING_INPUT_REQUIRED, text); }
ay_outcome ay_auth_required(const char *text) { return end(AGENTYARD_AGENT_MODEL_ENDING_AUTH_REQUIRED, text); }
ay_outcome ay_rejected(const char *text) { return end(AGENTYARD_AGENT_MODEL_ENDING_REJECTED, text); }

ay_outcome ay_fail_at(const char *file, int line, const char *function, const char *reason) {
    ay_log(AY_ERROR, "%s:%d: %s: %s", file, line, function, reason);
    return end(AGENTYARD_AGENT_MODEL_ENDING_FAILED, reason);
}

ay_outcome ay_with_artifact(ay_outcome outcome, const ay_part *parts, size_t count) {
    agentyard_agent_model_artifact_t artifact = {.parts = part_list(parts, count)};
    ay_bytes artifacts = copy(outcome.artifacts.ptr, outcome.artifacts.len * sizeof artifact);
    append(&artifacts, &artifact, sizeof artifact);
    outcome.artifacts.ptr = (void *)artifacts.ptr;
    outcome.artifacts.len++;
    return outcome;
}

// The host

void ay_send(ay_stream *stream, ay_part chunk, bool last) {
    agentyard_agent_model_artifact_t artifact = {.id = stream->id, .parts = {&chunk, 1}};
    agentyard_agent_task_publish(&artifact, artifact.id.is_some, last, &stream->id.val);
    stream->id.is_some = true;
    bindings_option_string_free(&artifact.id);
}

char *ay_task_id(void) {
    bindings_string_t json;
    agentyard_agent_task_info(&json);
    char *info = from_host(json);
    // The host makes task ids, and puts nothing in them that JSON escapes.
    const char *start = json_member(info, "taskId") + 1;
    char *id = copy(start, strcspn(start, "\"")).ptr;
    free(info);
    return id;
}

char *ay_config(const char *key) {
    bindings_string_t name = to_host(key), value;
    bool found = agentyard_agent_config_get(&name, &value);
    bindings_string_free(&name);
    return found ? from_host(value) : NULL;
}

void ay_log(ay_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    bindings_string_t line = to_host(text);
    agentyard_agent_log_write(level, &line);
    bindings_string_free(&line);
    free(text);
}

// Keys are not repaired, as two different ones could become the same.
ay_error *ay_state_get(ay_scope scope, const char *key, ay_bytes *value) {
    bindings_string_t name;
    bindings_string_set(&name, key);
    bindings_option_list_u8_t stored;
    agentyard_agent_model_error_t error;
    *value = (ay_bytes){0};
    if (!agentyard_agent_state_get(scope, &name, &stored, &error)) return error_from_host(error);
    if (stored.is_some) *value = copy(stored.val.ptr, stored.val.len);
    bindings_option_list_u8_free(&stored);
    return NULL;
}

ay_error *ay_state_set(ay_scope scope, const char *key, const void *value, size_t len) {
    bindings_string_t name;
    bindings_string_set(&name, key);
    bindings_list_u8_t bytes = {(uint8_t *)value, len};
    agentyard_agent_model_error_t error;
    return agentyard_agent_state_set(scope, &name, value ? &bytes : NULL, &error) ? NULL : error_from_host(error);
}

static agentyard_agent_calls_own_call_t start_request(ay_request request) {
    agentyard_agent_http_request_t wire = {
        .method = to_host(request.method ? request.method : "GET"),
        .url = to_host(request.url),
        .body = {(uint8_t *)request.body, request.body_len},
    };
    for (const char *const *field = request.headers; field && *field; field += 2) {
        wire.headers.ptr = resize(wire.headers.ptr, (wire.headers.len + 1) * sizeof *wire.headers.ptr);
        wire.headers.ptr[wire.headers.len++] = (bindings_tuple2_string_string_t){to_host(field[0]), to_host(field[1])};
    }
    agentyard_agent_calls_own_call_t call = agentyard_agent_http_send(&wire);
    wire.body = (bindings_list_u8_t){0}; // It is the caller's.
    agentyard_agent_http_request_free(&wire);
    return call;
}

static ay_error *read_response(agentyard_agent_calls_borrow_call_t call, ay_response *response) {
    agentyard_agent_http_head_t head;
    agentyard_agent_model_error_t error;
    if (!agentyard_agent_http_response(call, &head, &error)) return error_from_host(error);
    response->status = head.status;
    agentyard_agent_http_head_free(&head);
    bindings_option_list_u8_t piece;
    while (agentyard_agent_calls_method_call_read(call, &piece, &error)) {
        if (!piece.is_some) return NULL;
        append(&response->body, piece.val.ptr, piece.val.len);
        bindings_option_list_u8_free(&piece);
    }
    return error_from_host(error);
}

ay_error *ay_fetch(ay_request request, ay_response *response) {
    *response = (ay_response){.body = copy("", 0)};
    agentyard_agent_calls_own_call_t call = start_request(request);
    ay_error *error = read_response(agentyard_agent_calls_borrow_call(call), response);
    agentyard_agent_calls_call_drop_own(call);
    return error;
}
