package agentyard

import (
	"encoding/json"

	model "agentyard/bindings/agentyard_agent_model"
	task "agentyard/bindings/agentyard_agent_task"
	"go.bytecodealliance.org/pkg/wit/types"
)

// Caller is as the host authenticated it. If other agents passed the call on, it is the original caller.
type Caller struct {
	ID        string
	Anonymous bool
	Scopes    []string
	// Claims are those of the caller's token, if it had one.
	Claims map[string]any
	// Via lists the agents that passed the call on, in order.
	Via []string
}

// TaskInfo is what the host knows of this turn. See `info` in task.wit.
type TaskInfo struct {
	TaskID, ContextID, TraceID      string
	Turn                            int
	Caller                          Caller
	Deadline                        string
	AcceptedOutputModes, Extensions []string
	Metadata                        json.RawMessage
}

// Info describes this turn.
func Info() (info TaskInfo) {
	if err := json.Unmarshal([]byte(task.Info()), &info); err != nil {
		panic(err)
	}
	return info
}

// History returns the earlier messages of this task, oldest first.
func History() (messages []Message) {
	for _, message := range task.History() {
		messages = append(messages, Message(message))
	}
	return messages
}

// Progress tells the caller that work goes on.
func Progress(parts ...Part) {
	task.Progress(parts, types.None[string]())
}

// Stream sends one artifact in chunks. The zero Stream is ready to use.
type Stream struct {
	Name string
	id   string
}

// Send publishes a chunk now. Set last on the final one.
func (s *Stream) Send(chunk Part, last bool) {
	artifact := model.Artifact{Id: optional(s.id), Name: optional(s.Name), Parts: []Part{chunk}}
	s.id = task.Publish(artifact, s.id != "", last)
}
