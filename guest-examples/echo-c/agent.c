#include "agentyard.h"

const char *agent_describe(void) {
    return "{\"name\": \"Echo\", \"description\": \"Returns the parts that it was sent.\"}";
}

ay_outcome agent_handle(const ay_message *message) {
    return ay_with_artifact(ay_completed(NULL), message->parts.ptr, message->parts.len);
}
