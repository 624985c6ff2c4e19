// Package export_agentyard_agent_handler is where the generated exports look for the agent.
package export_agentyard_agent_handler

import model "agentyard/bindings/agentyard_agent_model"

const unregistered = "call agentyard.Register from an init function; main never runs"

// agentyard.Register replaces these.
var (
	Describe = func() string { panic(unregistered) }
	Handle   = func(model.Message) model.Outcome { panic(unregistered) }
)
