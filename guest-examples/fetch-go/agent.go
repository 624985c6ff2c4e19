package main

import (
	"fmt"

	"agentyard"
)

func init() {
	agentyard.Register(agentyard.Card{"name": "Fetch", "description": "Returns the text at a URL."}, handle)
}

func handle(message agentyard.Message) (agentyard.Outcome, error) {
	status, body, err := agentyard.Get(message.Text())
	if err != nil {
		return agentyard.Outcome{}, err
	}
	if status != 200 {
		return agentyard.Outcome{}, fmt.Errorf("the server answered %d", status)
	}
	return agentyard.Completed(string(body)), nil
}

// Go requires main, but a component never runs it.
func main() {}
