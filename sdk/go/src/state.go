package agentyard

import (
	state "agentyard/bindings/agentyard_agent_state"
	"go.bytecodealliance.org/pkg/wit/types"
)

// State is a durable key-value store. A nil value means an absent key; an empty one does not.
type State state.Scope

// Who shares the keys: the turns of this task, this caller's tasks in this context, or every task of the agent.
const (
	TaskState    = State(state.ScopeTask)
	ContextState = State(state.ScopeContext)
	AgentState   = State(state.ScopeAgent)
)

// Get returns the key's value.
func (s State) Get(key string) ([]byte, error) {
	value, err := unpack(state.Get(state.Scope(s), key))
	return value.Some(), err
}

// Set stores the value, or with nil removes the key.
func (s State) Set(key string, value []byte) error {
	_, err := unpack(state.Set(state.Scope(s), key, nullable(value)))
	return err
}

// Swap is like Set, but writes only if the key holds expected, in one atomic step.
func (s State) Swap(key string, expected, value []byte) (wrote bool, err error) {
	return unpack(state.Swap(state.Scope(s), key, nullable(expected), nullable(value)))
}

func nullable(value []byte) types.Option[[]byte] {
	if value == nil {
		return types.None[[]byte]()
	}
	return types.Some(value)
}
