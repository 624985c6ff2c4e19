#include "agentyard.h"

const char *agent_describe(void) { return "{\"name\": \"Fetch\", \"description\": \"Returns the text at a URL.\"}"; }

ay_outcome agent_handle(const ay_message *message) {
    ay_response response;
    ay_error *error = ay_fetch((ay_request){.url = ay_message_text(message)}, &response);
    if (error) return AY_FAIL("%s: %s", error->code, error->message);
    if (response.status != 200) return AY_FAIL("the server answered %d", response.status);
    return ay_completed(response.body.ptr);
}
