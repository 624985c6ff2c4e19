package agentyard

import (
	"fmt"

	config "agentyard/bindings/agentyard_agent_config"
	log "agentyard/bindings/agentyard_agent_log"
	model "agentyard/bindings/agentyard_agent_model"
	"go.bytecodealliance.org/pkg/wit/types"
)

// HostError is why the host did not do what was asked. The WIT files list each Code.
type HostError model.Error

func (e *HostError) Error() string { return e.Code + ": " + e.Message }

func unpack[T any](result types.Result[T, model.Error]) (T, error) {
	value, err := result.Get()
	if err != nil {
		return value, (*HostError)(err)
	}
	return value, nil
}

// Config reads the grant's [config] table: a string as it is, and any other value as JSON.
func Config(key string) (value string, found bool) {
	return config.Get(valid(key)).Get()
}

// The levels of Log.
const (
	LevelDebug = log.LevelDebug
	LevelInfo  = log.LevelInfo
	LevelWarn  = log.LevelWarn
	LevelError = log.LevelError
)

// Log writes to the operator's log, which callers never see.
func Log(level log.Level, format string, args ...any) {
	log.Write(level, valid(fmt.Sprintf(format, args...)))
}
