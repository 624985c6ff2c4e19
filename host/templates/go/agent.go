package main

import "agentyard"

func init() {
	agentyard.Register(agentyard.Card{"name": "{{name}}", "description": "Greets whoever it is told about."}, handle)
}

func handle(message agentyard.Message) (agentyard.Outcome, error) {
	return agentyard.Completed("Hello, " + message.Text() + "!"), nil
}

// Go requires main, but a component never runs it.
func main() {}
