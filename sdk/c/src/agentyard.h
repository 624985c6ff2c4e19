// A few helpers for writing an agent. bindings.h has the rest of the host's interface.
//
// Memory: each turn has a fresh instance, so nothing need be freed, and the SDK never frees what you give it.
// Helpers copy their arguments. A `char *` or bytes that one returns come from malloc, and are yours to free.
#ifndef AGENTYARD_H
#define AGENTYARD_H

#include "bindings.h"

typedef agentyard_agent_model_message_t ay_message;
typedef agentyard_agent_model_part_t ay_part;
typedef agentyard_agent_model_outcome_t ay_outcome;

// Why the host did not do what was asked. The WIT files list the codes. Helpers return NULL for success.
typedef struct {
    char *code, *message;
} ay_error;

// A NUL follows the bytes, so they also serve as a string.
typedef struct {
    char *ptr;
    size_t len;
} ay_bytes;

// The agent defines these two. The first returns JSON: see `describe` in agent.wit.
const char *agent_describe(void);
ay_outcome agent_handle(const ay_message *message);

// Like sprintf, into a new string.
__attribute__((format(printf, 1, 2))) char *ay_format(const char *format, ...);

// The text parts, one to a line. Parts marked as the user's own, as Google ADK does, win over the rest.
char *ay_message_text(const ay_message *message);

// In text that goes to the host, each byte that is not UTF-8 becomes '?'.
ay_part ay_text(const char *text);
ay_part ay_data(const char *json);
ay_part ay_link(const char *url);
// `name` and `media_type` may be NULL.
ay_part ay_file(const void *content, size_t len, const char *name, const char *media_type);
void ay_part_free(ay_part *part);

// Empty or NULL text says nothing.
ay_outcome ay_completed(const char *summary);
ay_outcome ay_reply(const char *answer);
ay_outcome ay_input_required(const char *question);
ay_outcome ay_auth_required(const char *instructions);
ay_outcome ay_rejected(const char *reason);
// Adds one artifact. It shares the parts' contents, so do not free those.
ay_outcome ay_with_artifact(ay_outcome outcome, const ay_part *parts, size_t count);

// `return AY_FAIL("no order %d", id);` fails the task with that reason, and logs the file, line and function.
#define AY_FAIL(...) ay_fail_at(__FILE_NAME__, __LINE__, __func__, ay_format(__VA_ARGS__))
__attribute__((warn_unused_result)) ay_outcome ay_fail_at(const char *file, int line, const char *function,
                                                          const char *reason);

// One artifact, sent in chunks. Start with `ay_stream stream = {0};`.
typedef struct {
    bindings_option_string_t id;
} ay_stream;
void ay_send(ay_stream *stream, ay_part chunk, bool last);

char *ay_task_id(void);

// A value of the grant's [config] table, or NULL.
char *ay_config(const char *key);

typedef enum { AY_DEBUG, AY_INFO, AY_WARN, AY_ERROR } ay_level;
__attribute__((format(printf, 2, 3))) void ay_log(ay_level level, const char *format, ...);

// Who shares the keys of the durable state.
typedef enum { AY_TASK, AY_CONTEXT, AY_AGENT } ay_scope;
// `value->ptr` is NULL if the key is absent.
ay_error *ay_state_get(ay_scope scope, const char *key, ay_bytes *value);
// A NULL value removes the key.
ay_error *ay_state_set(ay_scope scope, const char *key, const void *value, size_t len);

typedef struct {
    // NULL means GET.
    const char *method;
    const char *url;
    // Names and values in turn, then NULL. May be NULL itself.
    const char *const *headers;
    const void *body;
    size_t body_len;
} ay_request;

typedef struct {
    int status;
    ay_bytes body;
} ay_response;

// Sends a request through the host and reads the whole body. It follows no redirect.
ay_error *ay_fetch(ay_request request, ay_response *response);

#endif
