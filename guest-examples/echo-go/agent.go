package main

import "agentyard"

func init() {
	agentyard.Register(agentyard.Card{"name": "Echo", "description": "Returns the parts that it was sent."}, handle)
}

func handle(message agentyard.Message) (agentyard.Outcome, error) {
	return agentyard.Completed("", message.Parts...), nil
}

// Go requires main, but a component never runs it.
func main() {}
