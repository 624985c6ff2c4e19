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
    char *value = ay_json(metadata, "is_user_input");
    bool marked = value && *value == 't';
    free(value);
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

char *ay_info(void) {
    bindings_string_t json;
    agentyard_agent_task_info(&json);
    return from_host(json);
}

char *ay_task_id(void) {
    char *info = ay_info(), *id = ay_json_text(info, "taskId");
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

// Calls in flight

static ay_call opened(agentyard_agent_calls_own_call_t handle) { return (ay_call){handle, true}; }

void ay_close(ay_call *call) {
    if (call->open) agentyard_agent_calls_call_drop_own(call->handle);
    call->open = false;
}

int ay_wait(const ay_call *calls, size_t count, int timeout_ms) {
    agentyard_agent_calls_list_borrow_call_t open = {resize(NULL, count * sizeof *open.ptr), 0};
    for (size_t i = 0; i < count; i++)
        if (calls[i].open) open.ptr[open.len++] = agentyard_agent_calls_borrow_call(calls[i].handle);
    uint32_t timeout = (uint32_t)timeout_ms, position;
    bool found = open.len && agentyard_agent_calls_wait(&open, timeout_ms < 0 ? NULL : &timeout, &position);
    free(open.ptr);
    for (size_t i = 0; found && i < count; i++)
        if (calls[i].open && !position--) return (int)i;
    return -1;
}

static ay_error *nothing_left(ay_call *call) {
    ay_close(call);
    return error_from_host((agentyard_agent_model_error_t){to_host("invalid"), to_host("the call is over")});
}

static ay_error *broken(ay_call *call, agentyard_agent_model_error_t cause) {
    ay_close(call);
    return error_from_host(cause);
}

static ay_error *read_json(ay_call *call, char **json) {
    bindings_option_list_u8_t piece = {0};
    agentyard_agent_model_error_t error;
    *json = NULL;
    if (call->open &&
        !agentyard_agent_calls_method_call_read(agentyard_agent_calls_borrow_call(call->handle), &piece, &error))
        return broken(call, error);
    if (!piece.is_some) return nothing_left(call);
    *json = from_host((bindings_string_t){piece.val.ptr, piece.val.len});
    return NULL;
}

static ay_error *read_only_piece(ay_call *call, char **json) {
    ay_error *error = read_json(call, json);
    ay_close(call);
    return error;
}

// Peers

ay_error *ay_peer_find(const char *skill, char **json) {
    bindings_option_string_t wanted = optional(skill);
    ay_call call = opened(agentyard_agent_peers_find(skill ? &wanted.val : NULL));
    bindings_option_string_free(&wanted);
    return read_only_piece(&call, json);
}

ay_call ay_peer_send(const ay_part *parts, size_t count, const char *options) {
    bindings_string_t json = to_host(options);
    agentyard_agent_peers_list_part_t message = {(ay_part *)parts, count};
    ay_call call = opened(agentyard_agent_peers_send(&message, &json));
    bindings_string_free(&json);
    return call;
}

ay_call ay_peer_cancel(const char *peer, const char *task_id) {
    bindings_string_t name = to_host(peer), id = to_host(task_id);
    ay_call call = opened(agentyard_agent_peers_cancel(&name, &id));
    bindings_string_free(&name);
    bindings_string_free(&id);
    return call;
}

ay_error *ay_peer_next(ay_call *call, ay_update *update) {
    agentyard_agent_peers_option_update_t next = {0};
    agentyard_agent_model_error_t error;
    *update = (ay_update){0};
    if (call->open && !agentyard_agent_peers_next(agentyard_agent_calls_borrow_call(call->handle), &next, &error))
        return broken(call, error);
    if (!next.is_some) return nothing_left(call);
    *update = (ay_update){
        .peer = from_host(next.val.peer),
        .task_id = from_host(next.val.task_id),
        .context_id = from_host(next.val.context_id),
        .state = from_host(next.val.state),
        .message = {.role = AGENTYARD_AGENT_MODEL_ROLE_AGENT, .parts = {next.val.message.ptr, next.val.message.len}},
        .artifacts = next.val.artifacts,
        .last = next.val.last,
    };
    if (update->last) ay_close(call);
    return NULL;
}

void ay_update_free(ay_update *update) {
    free(update->peer);
    free(update->task_id);
    free(update->context_id);
    free(update->state);
    agentyard_agent_model_list_part_free(&update->message.parts);
    agentyard_agent_peers_list_artifact_free(&update->artifacts);
}

char *ay_artifact_text(const ay_artifact *artifact) {
    ay_bytes text = copy("", 0);
    for (size_t i = 0; i < artifact->parts.len; i++) {
        const agentyard_agent_model_content_t *content = &artifact->parts.ptr[i].content;
        if (content->tag == AGENTYARD_AGENT_MODEL_CONTENT_TEXT)
            append(&text, content->val.text.ptr, content->val.text.len);
    }
    return text.ptr;
}

char *ay_artifact_data(const ay_artifact *artifact) {
    for (size_t i = 0; i < artifact->parts.len; i++) {
        const agentyard_agent_model_content_t *content = &artifact->parts.ptr[i].content;
        if (content->tag == AGENTYARD_AGENT_MODEL_CONTENT_DATA)
            return copy(content->val.data.ptr, content->val.data.len).ptr;
    }
    return NULL;
}

// Models and tools

ay_call ay_chat(const char *request) {
    bindings_string_t json = to_host(request);
    ay_call call = opened(agentyard_agent_llm_chat(&json));
    bindings_string_free(&json);
    return call;
}

ay_error *ay_chat_next(ay_call *call, ay_chat_piece *piece) {
    char *json;
    ay_error *error = read_json(call, &json);
    *piece = (ay_chat_piece){.text = ay_json_text(json, "text")};
    if (piece->text) {
        free(json);
    } else {
        piece->completion = json;
        ay_close(call);
    }
    return error;
}

ay_error *ay_tool_list(char **json) {
    ay_call call = opened(agentyard_agent_tools_list());
    return read_only_piece(&call, json);
}

char *ay_tools_for_model(const char *list) {
    ay_bytes tools = copy("[", 1);
    for (size_t i = 0;; i++) {
        char position[24];
        snprintf(position, sizeof position, "%zu", i);
        char *tool = ay_json(list, position);
        if (!tool) break;
        char *name = ay_json(tool, "name"), *about = ay_json(tool, "description");
        char *schema = ay_json(tool, "inputSchema");
        char *entry = ay_format("%s{\"type\":\"function\","
                                "\"function\":{\"name\":%s,\"description\":%s,\"parameters\":%s}}",
                                i ? "," : "", name, about && *about == '"' ? about : "\"\"", schema ? schema : "{}");
        append(&tools, entry, strlen(entry));
        free(entry), free(schema), free(about), free(name), free(tool);
    }
    append(&tools, "]", 1);
    return tools.ptr;
}

ay_call ay_tool_invoke(const char *name, const char *arguments) {
    bindings_string_t tool = to_host(name), json = to_host(arguments ? arguments : "{}");
    ay_call call = opened(agentyard_agent_tools_invoke(&tool, &json));
    bindings_string_free(&tool);
    bindings_string_free(&json);
    return call;
}

ay_error *ay_tool_result(ay_call *call, char **json) { return read_only_piece(call, json); }
