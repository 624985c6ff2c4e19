// The Go guest of the behaviour suite. The first word of the text chooses what it does.
package main

import (
	secure "crypto/rand"
	"errors"
	"fmt"
	"math/rand"
	"slices"
	"strconv"
	"strings"

	"agentyard"
)

func init() {
	card := agentyard.Card{"name": "Behaviour", "description": "Does what the first word of the message says."}
	agentyard.Register(card, handle)
}

func handle(message agentyard.Message) (agentyard.Outcome, error) {
	command, argument, _ := strings.Cut(message.Text(), " ")
	var summary string
	switch command {
	case "stream":
		return agentyard.Completed(""), stream(argument)
	case "count":
		count, err := storedCount()
		if err != nil {
			return agentyard.Outcome{}, err
		}
		next := strconv.Itoa(count + 1)
		return agentyard.InputRequired(next), agentyard.TaskState.Set("count", []byte(next))
	case "done":
		count, err := storedCount()
		return agentyard.Completed(fmt.Sprint(count, len(agentyard.History()))), err
	case "http":
		status, body, err := agentyard.Get(argument)
		if refusal := new(agentyard.HostError); errors.As(err, &refusal) {
			return agentyard.Completed("error " + refusal.Code), nil
		}
		return agentyard.Completed(fmt.Sprintf("%d %s", status, body)), err
	case "delegate":
		summary, err := delegate()
		return agentyard.Completed(summary), err
	case "throw":
		explode()
	case "spin":
		for {
		}
	case "random":
		bytes := make([]byte, 16)
		secure.Read(bytes)
		summary = fmt.Sprintf("%016x %x", rand.Uint64(), bytes)
	case "config":
		var found bool
		if summary, found = agentyard.Config(argument); !found {
			summary = "none"
		}
	case "log":
		agentyard.Log(agentyard.LevelInfo, "%s", argument)
	case "info":
		summary = agentyard.Info().TaskID
	default:
		return agentyard.Rejected("unknown command " + command), nil
	}
	return agentyard.Completed(summary), nil
}

func stream(argument string) error {
	count, err := strconv.Atoi(argument)
	if err != nil {
		return err
	}
	var chunks agentyard.Stream
	for number := range count {
		chunks.Send(agentyard.Text(strconv.Itoa(number)), number == count-1)
	}
	return nil
}

// A HostError's text starts with its code.
func delegate() (string, error) {
	echoed, err := agentyard.Delegate(agentyard.To{Peer: "echo"}, agentyard.Text("hi")).Result()
	if err != nil {
		return "", err
	}
	chat := agentyard.Chat(agentyard.ChatRequest{Messages: []agentyard.ChatMessage{{Role: "user", Content: "hello"}}})
	said := strings.Join(slices.Collect(chat.Pieces()), "")
	if _, err := chat.Result(); err != nil {
		return "", err
	}
	tools, err := agentyard.ListTools()
	if err != nil {
		return "", err
	}
	sum, err := agentyard.InvokeTool("add", map[string]int{"a": 1, "b": 2}).Result()
	if err != nil {
		return "", err
	}
	return strings.Join([]string{echoed.Artifacts[0].Text(), said, tools[0].Name, sum.Content[0].Text}, "|"), nil
}

func storedCount() (int, error) {
	value, err := agentyard.TaskState.Get("count")
	if value == nil {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

func explode() {
	panic("boom")
}

// Go requires main, but a component never runs it.
func main() {}
