#include "agentyard.h"

const char *agent_describe(void) {
    return "{\"name\": \"{{name}}\", \"description\": \"Greets whoever it is told about.\"}";
}

ay_outcome agent_handle(const ay_message *message) {
    return ay_completed(ay_format("Hello, %s!", ay_message_text(message)));
}
