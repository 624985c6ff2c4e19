// A few helpers for writing an agent. bindings.h has the rest of the host's interface.
//
// Memory: each turn has a fresh instance, so nothing need be freed, and the SDK never frees what you give it.
// Helpers copy their arguments. A `char *` or bytes that one returns come from malloc, and are yours to free.
#ifndef AGENTYARD_H
#define AGENTYARD_H

#include "bindings.h"

typedef agentyard_agent_model_message_t ay_message;
typedef agentyard_agent_model_part_t ay_part;
typedef agentyard_agent_model_artifact_t ay_artifact;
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

// The JSON of the value at a path of keys and positions, such as "content.0.text"; or NULL. `json` may be NULL.
char *ay_json(const char *json, const char *path);
// The string at that path, without its quotes and escapes. NULL if there is no string.
char *ay_json_text(const char *json, const char *path);
// Text as a JSON string, quotes included.
char *ay_json_quote(const char *text);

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

// This turn's ids, caller, trace id and more, as JSON: see `info` in task.wit.
char *ay_info(void);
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

// A call to a peer, a model or a tool. It runs in the host, so several can be under way. Its last piece or an error
// closes it, so do not use a copy afterwards.
typedef struct {
    agentyard_agent_calls_own_call_t handle;
    bool open;
} ay_call;
// The position of an open call that has news. -1 if none is open, or the timeout came first; a negative one never does.
int ay_wait(const ay_call *calls, size_t count, int timeout_ms);
// Cancels what is left of the call. A peer's task goes on.
void ay_close(ay_call *call);

// News of a peer's task: see `update` in services.wit. A task that failed is a state, not an error.
typedef struct {
    char *peer, *task_id, *context_id, *state;
    // What the peer said with that state. It has no id, and may have no parts.
    ay_message message;
    // `ptr` and `len`. In the last update, all of the task's artifacts; before that, the chunk that just came, if any.
    agentyard_agent_peers_list_artifact_t artifacts;
    bool last;
} ay_update;

// A JSON array of the granted peers that have this skill id or tag, or with NULL of all.
ay_error *ay_peer_find(const char *skill, char **json);
// `options` is JSON, such as {"peer": "cart"}: see `send` in services.wit.
ay_call ay_peer_send(const ay_part *parts, size_t count, const char *options);
ay_call ay_peer_cancel(const char *peer, const char *task_id);
// Waits for the next update. Unless the options have "stream", the first is the last.
ay_error *ay_peer_next(ay_call *call, ay_update *update);
void ay_update_free(ay_update *update);
// The text parts, joined with nothing between them, as a streamed text has a part for each chunk.
char *ay_artifact_text(const ay_artifact *artifact);
// The JSON of the first data part, or NULL.
char *ay_artifact_data(const ay_artifact *artifact);

// One of the two is set: more of the answer's text, or at the end {message, finishReason, tokens} as JSON.
typedef struct {
    char *text, *completion;
} ay_chat_piece;

// `request` is OpenAI's JSON: see `chat` in services.wit.
ay_call ay_chat(const char *request);
ay_error *ay_chat_next(ay_call *call, ay_chat_piece *piece);

// A JSON array of the granted tools.
ay_error *ay_tool_list(char **json);
// Turns that array into the "tools" of a chat request.
char *ay_tools_for_model(const char *list);
// `arguments` is a JSON object, or NULL for none.
ay_call ay_tool_invoke(const char *name, const char *arguments);
// Waits for MCP's result: {content, structuredContent, isError}.
ay_error *ay_tool_result(ay_call *call, char **json);

#endif
