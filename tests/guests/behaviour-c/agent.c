// The C guest of the behaviour suite. The first word of the text chooses what it does.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "agentyard.h"

const char *agent_describe(void) {
    return "{\"name\": \"Behaviour\", \"description\": \"Does what the first word of the message says.\"}";
}

static ay_outcome stream(int count) {
    ay_stream chunks = {0};
    for (int number = 0; number < count; number++) {
        char *text = ay_format("%d", number);
        ay_part chunk = ay_text(text);
        ay_send(&chunks, chunk, number == count - 1);
        ay_part_free(&chunk);
        free(text);
    }
    return ay_completed(NULL);
}

static ay_error *stored_count(int *count) {
    ay_bytes value;
    ay_error *error = ay_state_get(AY_TASK, "count", &value);
    *count = value.ptr ? atoi(value.ptr) : 0;
    return error;
}

static ay_outcome add_one(void) {
    int count;
    ay_error *error = stored_count(&count);
    char *next = ay_format("%d", count + 1);
    if (!error) error = ay_state_set(AY_TASK, "count", next, strlen(next));
    return error ? AY_FAIL("%s", error->message) : ay_input_required(next);
}

static ay_outcome done(void) {
    int count;
    ay_error *error = stored_count(&count);
    if (error) return AY_FAIL("%s", error->message);
    agentyard_agent_task_list_message_t history;
    agentyard_agent_task_history(&history);
    return ay_completed(ay_format("%d %zu", count, history.len));
}

static ay_outcome fetch(const char *url) {
    ay_response response;
    ay_error *error = ay_fetch((ay_request){.url = url}, &response);
    if (error) return ay_completed(ay_format("error %s", error->code));
    return ay_completed(ay_format("%d %s", response.status, response.body.ptr));
}

static ay_outcome refused(const ay_error *error) { return AY_FAIL("%s: %s", error->code, error->message); }

static ay_outcome delegate(void) {
    ay_error *error;
    ay_part hi = ay_text("hi");
    ay_call call = ay_peer_send(&hi, 1, "{\"peer\": \"echo\"}");
    ay_update echoed;
    if ((error = ay_peer_next(&call, &echoed))) return refused(error);
    if (!echoed.artifacts.len) return AY_FAIL("echo is %s, with no artifact", echoed.state);

    char *said = "";
    call = ay_chat("{\"messages\": [{\"role\": \"user\", \"content\": \"hello\"}]}");
    ay_chat_piece piece;
    while (!(error = ay_chat_next(&call, &piece)) && piece.text) said = ay_format("%s%s", said, piece.text);
    if (error) return refused(error);

    char *tools, *sum;
    if ((error = ay_tool_list(&tools))) return refused(error);
    call = ay_tool_invoke("add", "{\"a\": 1, \"b\": 2}");
    if ((error = ay_tool_result(&call, &sum))) return refused(error);
    return ay_completed(ay_format("%s|%s|%s|%s", ay_artifact_text(echoed.artifacts.ptr), said,
                                  ay_json_text(tools, "0.name"), ay_json_text(sum, "content.0.text")));
}

static ay_outcome explode(void) { return AY_FAIL("boom"); }

ay_outcome agent_handle(const ay_message *message) {
    char *command = ay_message_text(message);
    char *argument = command + strcspn(command, " ");
    if (*argument) *argument++ = '\0';

    if (!strcmp(command, "stream")) return stream(atoi(argument));
    if (!strcmp(command, "count")) return add_one();
    if (!strcmp(command, "done")) return done();
    if (!strcmp(command, "http")) return fetch(argument);
    if (!strcmp(command, "delegate")) return delegate();
    if (!strcmp(command, "throw")) return explode();
    if (!strcmp(command, "random")) return ay_completed(ay_format("%08x%08x", arc4random(), arc4random()));
    if (!strcmp(command, "info")) return ay_completed(ay_task_id());
    if (!strcmp(command, "spin"))
        for (;;) {}
    if (!strcmp(command, "config")) {
        char *value = ay_config(argument);
        return ay_completed(value ? value : "none");
    }
    if (!strcmp(command, "log")) {
        ay_log(AY_INFO, "%s", argument);
        return ay_completed(NULL);
    }
    if (!strcmp(command, "assert")) {
        assert(*argument);
        return ay_completed(NULL);
    }
    return ay_rejected(ay_format("unknown command %s", command));
}
