// Package agentyard is a few helpers for writing an agent. The packages under agentyard/bindings have the rest.
package agentyard

import (
	"encoding/json"
	"fmt"
	"runtime/debug"

	model "agentyard/bindings/agentyard_agent_model"
	exports "agentyard/bindings/export_agentyard_agent_handler"
	_ "agentyard/bindings/wit_exports" // Links the component's exports.
)

// Card describes the agent. Its keys are those of `describe` in agent.wit; only "description" is required.
type Card map[string]any

// Register makes the program an agent. Call it from an init function, as main never runs.
//
// An error or a panic in handle fails the task with its message. A panic's stack goes only to the log.
func Register(card Card, handle func(Message) (Outcome, error)) {
	exports.Describe = func() string { return encode(card) }
	exports.Handle = func(message model.Message) (outcome Outcome) {
		defer func() {
			if reason := recover(); reason != nil {
				Log(LevelError, "panic: %v\n%s", reason, debug.Stack())
				outcome = Failed(fmt.Sprint(reason))
			}
		}()
		outcome, err := handle(Message(message))
		if err != nil {
			Log(LevelError, "%+v", err)
			return Failed(err.Error())
		}
		return outcome
	}
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
